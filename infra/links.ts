import { Token, Tokenization } from 'aws-cdk-lib';
import type { ISecret } from 'aws-cdk-lib/aws-secretsmanager';
import { parseUrl } from '../core/databases/connection/url.ts';
import { CONNECTOR_NAMES, ENGINES } from '../core/databases/engines.ts';
import { quoted, SluiceError } from '../core/support/errors.ts';
import { SPARE_CONNECTIONS } from '../core/home/connection-cap.ts';
import { type DatabaseLink, parseLink } from '../core/home/links.ts';
import type { DatabaseLinkProps } from './props.ts';

export function getPort({ engine, port }: DatabaseLinkProps): number {
  return port ?? ENGINES.find(({ connector }) => connector === engine)!.defaultPort;
}

/** A secret that was imported by name has only a partial ARN, which Secrets Manager does not always resolve. */
export function getSecretId(secret: ISecret): string {
  return secret.secretFullArn ?? secret.secretName;
}

export function toDatabaseLink(name: string, props: DatabaseLinkProps): DatabaseLink {
  const { engine, host, database, secret, iamResourceId, username, maxConnections } = props;
  const refuse = (need: string): SluiceError =>
    new SluiceError('USAGE', `Link ${quoted(name)} needs ${need}.`);
  if (!CONNECTOR_NAMES.includes(engine)) throw refuse(`an engine: ${CONNECTOR_NAMES.join(' or ')}`);
  if (!secret === !iamResourceId) throw refuse('either a secret or an iamResourceId');
  if (iamResourceId && !username) throw refuse('a username for IAM authentication');
  if (!/^[\w.-]+$|^\[[\da-f:]+\]$/i.test(withStandIns(host)))
    throw refuse('a host name alone, with no scheme or port');
  if (maxConnections !== undefined && !(maxConnections > SPARE_CONNECTIONS.stack))
    throw refuse(
      `a maxConnections of ${SPARE_CONNECTIONS.stack + 1} or more, since two holders may keep a snapshot beside its reader`,
    );
  const path = Token.isUnresolved(database) ? database : encodeURIComponent(database);
  const link: DatabaseLink = {
    name,
    connector: engine,
    connect: `jdbc:${engine}://${host}:${Tokenization.stringifyNumber(getPort(props))}/${path}`,
    username,
    passwordSecret: secret && getSecretId(secret),
    parameters: { sslmode: 'verify-full', ...props.parameters },
    maxConnections,
  };
  const url = withStandIns(link.connect);
  parseLink({ ...link, connect: url });
  parseUrl({ url, parameters: link.parameters, iam: !secret });
  return link;
}

/** Puts a digit in place of each value that is known only at deploy time. */
export function withStandIns(text: string): string {
  return text.replace(/\$\{Token\[[^\]]*\]\}/g, '1');
}
