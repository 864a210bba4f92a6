// Every run loads this much of Kafka, to tell its URLs from a database's.
import { decode, decodePair } from '../databases/connection/url-syntax.ts';
import { SluiceError } from '../support/errors.ts';

export const isKafkaUrl = (url: string | undefined): boolean => /^\s*kafka:/i.test(url ?? '');

export const isRegistryUrl = (url: string | undefined): boolean => /^\s*https?:/i.test(url ?? '');

/** What Kafka allows a topic to be called. */
export const TOPIC_NAME = /^(?!\.\.?$)[\w.-]{1,249}$/;

const SECRET_PROPERTY = /password|secret|jaas\.config|user\.info|keystore\.key$|key\.pem$/i;

/** Whether a Kafka client property holds a secret. */
export const isSecretProperty = (name: string): boolean => SECRET_PROPERTY.test(name);

export interface KafkaUrl {
  brokers: { host: string; port: number }[];
  topic?: string;
  pairs: [string, string][];
  /** The URL without its topic. */
  connect: string;
}

/** Reads `kafka://host:port,host:port/topic?name=value`. It refuses credentials, and no error quotes the URL. */
export function splitKafkaUrl(url: string): KafkaUrl {
  const [, hosts, path, query] = /^kafka:\/\/([^/?]*)(?:\/([^?]*))?(?:\?(.*))?$/is.exec(url.trim()) ?? [];
  if (hosts === undefined) throw malformed('lacks "//"');
  const pairs = (query?.split('&') ?? []).filter(Boolean).map(decodePair);
  if (url.includes('@') || pairs.some(([name]) => isSecretProperty(name)))
    throw new SluiceError(
      'USAGE',
      'A Kafka URL cannot hold an account or a secret.',
      'Give the account and its password file as for a database, or keep them in a link.',
    );
  const brokers = hosts.split(',').map((text) => {
    const [, name, address, port = '9092'] =
      /^(?:([\w.-]+)|\[([\da-f:.]+)\])(?::(\d+))?$/i.exec(text.trim()) ?? [];
    if (!(name ?? address) || Number(port) < 1 || Number(port) > 65535)
      throw malformed('has no valid host and port');
    return { host: name ?? address, port: Number(port) };
  });
  const topic = decode(path ?? '').replace(/\/$/, '') || undefined;
  return { brokers, topic, pairs, connect: `kafka://${hosts}${query ? `?${query}` : ''}` };
}

function malformed(fault: string): SluiceError {
  return new SluiceError('USAGE', `The Kafka URL ${fault}.`, 'Write kafka://host:9092,other:9092.');
}

/** A job names a schema registry by its URL, or by a link, which alone can hold an account. */
export function toRegistryAccess(registry: string): { connect: string } | { link: string } {
  return isRegistryUrl(registry) ? { connect: registry } : { link: registry };
}

/** A registry's URL, or the name of a link. Neither has room for a secret. */
export const REGISTRY_ADDRESS = /^(https?:\/\/[^\s/?#@]+(\/[^\s?#@]*)?|[^\s:/@]+)$/i;
