import { existsSync } from 'node:fs';
import { homedir, userInfo } from 'node:os';
import { join } from 'node:path';
import { quoted, SluiceError } from '../support/errors.ts';
import type { Overrides } from './settings.ts';
import { readSiteFile, type SiteProperty } from './site-file.ts';

const HADOOP_FILES = ['core-site.xml', 'hdfs-site.xml'];
const HIVE_FILES = ['hive-site.xml', 'hivemetastore-site.xml', 'metastore-site.xml'];
const VARIABLE = /\$\{([^}$\s]+)\}/;
const MOST_SUBSTITUTIONS = 20;

const OLD_NAMES: Record<string, string> = {
  'fs.default.name': 'fs.defaultFS',
  'dfs.http.address': 'dfs.namenode.http-address',
  'dfs.https.address': 'dfs.namenode.https-address',
  'dfs.block.size': 'dfs.blocksize',
  'metastore.thrift.uris': 'hive.metastore.uris',
};

/** Properties as Hadoop's `Configuration` sees them. It remembers which were asked for. */
export class Configuration {
  readonly taken = new Set<string>();
  readonly #properties = new Map<string, SiteProperty>();

  /** Later files win, but for `final` properties. The command line wins over all. */
  constructor({ files, properties }: Overrides) {
    for (const property of files.flatMap((file) => readSiteFile(file))) {
      const name = toCurrentName(property.name);
      const earlier = this.#properties.get(name);
      if (earlier?.isFinal) continue;
      const holder = property.value === undefined ? (earlier ?? property) : property;
      this.#properties.set(name, { ...holder, isFinal: property.isFinal });
    }
    for (const [name, value] of properties) {
      const property = { name, value: value.trim() || undefined, isFinal: true, source: 'the command line' };
      this.#properties.set(toCurrentName(name), property);
    }
  }

  get(name: string): string | undefined {
    const property = this.#properties.get(name);
    if (property?.value === undefined) return undefined;
    const value = this.#expand(name, property.value);
    const shown = quoted(value.replace(/(?<=:\/\/).*@/s, '…@'), 500);
    this.taken.add(`${property.name} = ${shown}, from ${property.source}`);
    return value;
  }

  list(name: string): string[] {
    return this.get(name)?.match(/[^\s,]+/g) ?? [];
  }

  isOn(name: string): true | undefined {
    return this.get(name)?.toLowerCase() === 'true' || undefined;
  }

  /** `parse` gives undefined for a value that is not `wanted`. */
  parsed<T>(name: string, wanted: string, parse: (text: string) => T | undefined): T | undefined {
    const text = this.get(name);
    const value = text === undefined ? undefined : parse(text);
    if (text !== undefined && value === undefined) throw this.#refuse(name, `is not ${wanted}`);
    return value;
  }

  #expand(name: string, written: string): string {
    let text = written;
    for (let count = 0; count <= MOST_SUBSTITUTIONS; count++) {
      const [whole, variable] = VARIABLE.exec(text) ?? [];
      if (!whole) return text;
      const value = this.#lookUp(variable);
      if (value === undefined)
        throw this.#refuse(name, `uses the variable ${quoted(variable)}, which is not set`);
      text = text.replace(whole, () => value);
    }
    throw this.#refuse(name, `needs over ${MOST_SUBSTITUTIONS} substitutions, or refers to itself`);
  }

  /** Hadoop writes `env.NAME`, and Hive `env:NAME`, `system:NAME` and `hiveconf:NAME`. */
  #lookUp(variable: string): string | undefined {
    const [, inEnvironment, operator, fallback] = /^env[.:]([^:-]+)(:?-)?(.*)$/.exec(variable) ?? [];
    if (inEnvironment) {
      const value = process.env[inEnvironment];
      return operator && (value === undefined || (value === '' && operator === ':-')) ? fallback : value;
    }
    const name = variable.replace(/^(system|hiveconf):/, '');
    if (name === 'user.name') return userInfo().username;
    return name === 'user.home' ? homedir() : this.#properties.get(toCurrentName(name))?.value;
  }

  #refuse(name: string, problem: string): SluiceError {
    const { name: written, source } = this.#properties.get(name)!;
    const wayOut = `Mend it, or override it with -D ${name}=VALUE.`;
    return new SluiceError('USAGE', `The Hadoop property ${written}, from ${source}, ${problem}.`, wayOut);
  }
}

/** Each file comes from its own variable's directory, or else from the other's, as from a class path. */
export function findSiteFiles(): string[] {
  const find = (names: string[], ...variables: string[]): string[] => {
    const directories = variables.flatMap((variable) => process.env[variable] || []);
    return names.flatMap((name) => directories.map((each) => join(each, name)).find(existsSync) ?? []);
  };
  const variables = ['HADOOP_CONF_DIR', 'HIVE_CONF_DIR'];
  for (const variable of variables) {
    const directory = process.env[variable];
    // Going on would put the files of an old script on the local disk.
    if (directory && !existsSync(`${directory}/.`)) {
      const problem = `${variable} names ${quoted(directory, 300)}, which is not a directory that you may read.`;
      throw new SluiceError(
        'NOT_FOUND',
        problem,
        "Set it to the directory of the cluster's site files, or unset it.",
      );
    }
  }
  return [...find(HADOOP_FILES, ...variables), ...find(HIVE_FILES, ...variables.toReversed())];
}

function toCurrentName(name: string): string {
  return Object.hasOwn(OLD_NAMES, name) ? OLD_NAMES[name] : name.replace(/^metastore\./, 'hive.$&');
}
