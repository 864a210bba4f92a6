import type { Parameters } from '../connection/url-parameters.ts';
import type { Address } from '../engine.ts';

const ZERO_DATES = {
  converttonull: 'null',
  'convert-to-null': 'null',
  exception: 'error',
  round: 'round',
} as const;

export const readParameters = (parameters: Parameters, url: { scheme: string; isLocal: boolean }) => ({
  socketPath: parameters.text('localSocket', 'socket', 'socketPath'),
  tinyInt1isBit: parameters.flag('tinyInt1isBit') ?? false,
  zeroDates: parameters.choice(ZERO_DATES, 'zeroDateTimeBehavior') ?? 'null',
  sessionVariables: parameters.text('sessionVariables'),
  allowPublicKeyRetrieval: parameters.flag('allowPublicKeyRetrieval') ?? url.isLocal,
  serverPublicKey: parameters.text('serverRSAPublicKeyFile'),
  allowLocalInfile: parameters.flag('allowLoadLocalInfile', 'allowLocalInfile') ?? true,
  // Connector/J does, and MariaDB's driver does not.
  trustsAnyCertificate: url.scheme === 'mysql',
});

export type MysqlAddress = Address & ReturnType<typeof readParameters>;
