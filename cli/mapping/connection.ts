import { getProperties } from 'properties-file';
import { holdsSecret } from '../../core/databases/connection/url-parameters.ts';
import { splitConnect } from '../../core/job/access.ts';
import { isSecretProperty } from '../../core/kafka/url.ts';
import { quoted } from '../../core/support/errors.ts';
import { readText } from '../local-files.ts';
import { type Options, usageError } from '../options.ts';
import { type Patch, unless } from './overlay.ts';

/** The connection flags as a job's settings, and apart from them any password that was given in clear. */
export function mapConnection(options: Options): { access: Patch; password?: string } {
  options.oneOf('link', 'connect');
  const passwordFlag = options.oneOf('password', 'P', 'password-file', 'password-alias');
  const connect = options.filled('connect')?.trim();
  const inUrl = connect === undefined ? undefined : splitConnect(connect);
  const inFile = parameterFile(options.filled('connection-param-file'));
  const password = passwordFlag ? options.text('password') : (inUrl?.password ?? inFile?.password);
  const link = options.filled('link');
  const otherPassword = link ?? passwordFlag ?? password;
  const access = {
    link: unless(connect, link),
    connect: unless(link, inUrl?.url),
    username: unless(link, options.text('username') ?? inUrl?.username ?? inFile?.username),
    passwordFile: unless(otherPassword, options.filled('password-file')),
    passwordSecret: unless(otherPassword, options.filled('password-alias')),
    parameters: unless(link, inFile?.parameters),
    schema: options.filled('schema'),
  };
  return { access, password };
}

function parameterFile(path: string | undefined) {
  if (path === undefined) return undefined;
  const entries = Object.entries(getProperties(readText('parameter file', path))).flatMap(toAccount);
  const findValue = (name: RegExp) => entries.find(([key]) => name.test(key))?.[1];
  const others = entries.filter(([key]) => !/^(user|username|password)$/i.test(key));
  const secret = others.find((entry) => holdsSecret(entry) || isSecretProperty(entry[0]));
  if (secret) {
    throw usageError(
      `The property ${quoted(secret[0])} in ${quoted(path)} would put a secret into the stored job. Only "password" can hold one.`,
    );
  }
  return {
    username: findValue(/^user(name)?$/i)?.trimEnd(),
    password: findValue(/^password$/i),
    parameters: Object.fromEntries(others.map(([key, value]) => [key, value.trimEnd()])),
  };
}

/** Kafka's clients have names of their own for the account, and Java's keeps it in the options of a login module. */
function toAccount([key, value]: [string, string]): [string, string][] {
  if (/^sasl\.(username|password)$/i.test(key)) return [[key.slice('sasl.'.length), value]];
  if (key.toLowerCase() !== 'sasl.jaas.config') return [[key, value]];
  const options = value.matchAll(/(\w+)\s*=\s*(?:(["'])((?:\\.|(?!\2)[^\\])*)\2|([^\s;]+))/g);
  return [...options].map(([, name, , text, word]) => [name, word ?? text.replace(/\\(.)/g, '$1')]);
}

/** `--map-column-java` and `--map-column-hive`, whose types may hold commas: `price=DECIMAL(10,2)`. */
export function columnMap(
  options: Options,
  flag: 'map-column-java' | 'map-column-hive' | 'value-schema',
): Patch | undefined {
  const text = options.filled(flag);
  if (text === undefined) return undefined;
  const entries = text.split(/,(?!\s*\d+\s*\))/).filter((entry) => entry.trim() !== '');
  return Object.fromEntries(
    entries.map((entry) => {
      const sides = entry.split('=').map((side) => urlDecoded(side.trim()));
      if (sides.length !== 2 || sides.includes('')) {
        throw usageError(
          `--${flag} takes COLUMN=TYPE entries with commas between them, not ${quoted(entry)}.`,
        );
      }
      return sides;
    }),
  );
}

function urlDecoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
