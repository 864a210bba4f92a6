import { join } from 'node:path';
import { cached, needPackage, pythonProgram, runInstaller } from '../support/install.ts';

const GATEWAY_VERSION = 'v1.8.0';
/** Any Go from 1.21 on fetches this one by itself. */
const GO_VERSION = 'go1.27.3';
const CFN_LINT_VERSION = '1.64.0';

/** The Versity S3 Gateway, built from source for this machine's processor. */
export function gatewayProgram() {
  const directory = cached(`versitygw-${GATEWAY_VERSION}`, (GOBIN) => {
    needPackage('golang-go', ['go', 'version']);
    const source = `github.com/versity/versitygw/cmd/versitygw@${GATEWAY_VERSION}`;
    try {
      runInstaller(['go', 'install', source], { GOBIN, GOTOOLCHAIN: GO_VERSION, CGO_ENABLED: '0' });
    } catch (cause) {
      throw new Error('Could not build the S3 server. It needs Go 1.21 or later on the PATH.', { cause });
    }
  });
  return join(directory, 'versitygw');
}

export function cfnLintProgram() {
  return pythonProgram('cfn-lint', CFN_LINT_VERSION);
}

export default function install() {
  gatewayProgram();
  cfnLintProgram();
}
