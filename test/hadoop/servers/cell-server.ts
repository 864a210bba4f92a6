// What the HBase and the Accumulo of the tests have in common: one JVM, with the store's own client inside.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { mavenJars, needPackage, runInstaller } from '../../support/install.ts';

const LOGGING = `log4j.rootLogger=WARN,console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.layout=org.apache.log4j.SimpleLayout
`;

/** A new directory with the server's compiled class, and the class path that begins with it. */
export function compileServer(name: string, mainClass: string) {
  needPackage('default-jdk-headless', ['javac', '-version']);
  const jars = mavenJars(name, join(import.meta.dirname, `${name}.pom.xml`));
  const directory = mkdtempSync(join(tmpdir(), `sluice-${name}-`));
  writeFileSync(join(directory, 'log4j.properties'), LOGGING);
  const sources = [mainClass, 'Commands'].map((each) => join(import.meta.dirname, `${each}.java`));
  const strict = ['-Xlint:all,-path,-classfile', '-Werror', '-proc:none'];
  runInstaller(['javac', ...strict, '-cp', `${jars}/*`, '-d', directory, ...sources]);
  const opened = ['java.nio', 'sun.nio.ch', 'java.lang', 'jdk.internal.misc', 'jdk.internal.ref'];
  return {
    directory,
    options: [
      ...opened.map((part) => `--add-opens=java.base/${part}=ALL-UNNAMED`),
      '--add-exports=java.security.jgss/sun.security.krb5=ALL-UNNAMED',
      `-Djava.io.tmpdir=${directory}`,
      '-Djava.net.preferIPv4Stack=true',
      '-cp',
      `${directory}:${jars}/*`,
    ],
    remove: () => rmSync(directory, { recursive: true, force: true }),
  };
}

/** Has the store's own client do something. */
export async function command(server: { commands: number }, ...words: (string | number)[]) {
  const answer = await fetch(`http://127.0.0.1:${server.commands}`, {
    method: 'POST',
    body: words.join('\n'),
  });
  if (!answer.ok) throw new Error(await answer.text());
  return answer.text();
}

/** The newest version of every cell, as the store's own client reads it. */
export async function scanCells(server: { commands: number }, table: string, ...labels: string[]) {
  const lines = (await command(server, 'scan', table, ...labels)).split('\n').slice(0, -1);
  return lines.map((line) => {
    const words = line.split(' ');
    const [row, family, qualifier, value] = words.map((word) => Buffer.from(word, 'base64'));
    return { row: `${row}`, column: `${family}:${qualifier}`, value, timestamp: Number(words[4]) };
  });
}

/** The same as `{ row: { 'family:qualifier': text } }`. */
export async function scanRows(server: { commands: number }, table: string, ...labels: string[]) {
  const rows: Record<string, Record<string, string>> = {};
  for (const { row, column, value } of await scanCells(server, table, ...labels))
    (rows[row] ??= {})[column] = `${value}`;
  return rows;
}
