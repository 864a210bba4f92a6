import { Token, Tokenization } from 'aws-cdk-lib';
import type { ISecret } from 'aws-cdk-lib/aws-secretsmanager';
import { parseUrl } from '../core/databases/connection/url.ts';
import { quoted, SluiceError } from '../core/support/errors.ts';
import { type DatabaseLink, parseLink } from '../core/home/links.ts';
import type { DatabaseLinkProps } from './props.ts';

const DEFAULT_PORTS = { postgresql: 5432, mysql: 3306 };

export function portOf({ engine, port }: DatabaseLinkProps): number {
  return port ?? DEFAULT_PORTS[engine];
}

/** A secret that was imported by name has only a partial ARN, which Secrets Manager does not always resolve. */
export function idOf(secret: ISecret): string {
  return secret.secretFullArn ?? secret.secretName;
}

export function toDatabaseLink(name: string, props: DatabaseLinkProps): DatabaseLink {
  const { engine, host, database, secret, iamResourceId, username } = props;
  const refuse = (need: string): SluiceError =>
    new SluiceError('USAGE', `Link ${quoted(name)} needs ${need}.`);
  if (!Object.hasOwn(DEFAULT_PORTS, engine)) throw refuse('an engine: postgresql or mysql');
  if (!secret === !iamResourceId) throw refuse('either a secret or an iamResourceId');
  if (iamResourceId && !username) throw refuse('a username for IAM authentication');
  if (!/^[\w.-]+$|^\[[\da-f:]+\]$/i.test(withStandIns(host)))
    throw refuse('a host name alone, with no scheme or port');
  const path = Token.isUnresolved(database) ? database : encodeURIComponent(database);
  const link: DatabaseLink = {
    name,
    connector: engine,
    connect: `jdbc:${engine}://${host}:${Tokenization.stringifyNumber(portOf(props))}/${path}`,
    username,
    passwordSecret: secret && idOf(secret),
    parameters: { sslmode: 'verify-full', ...props.parameters },
  };
  const url = withStandIns(link.connect);
  parseLink({ ...link, connect: url });
  parseUrl({ url, parameters: link.parameters, iam: !secret });
  return link;
}

/** Puts a digit in place of each value that is known only at deploy time. */
function withStandIns(text: string): string {
  return text.replace(/\$\{Token\[[^\]]*\]\}/g, '1');
}
