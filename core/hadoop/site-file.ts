import { existsSync, readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { parseXml, XmlElement, XmlError } from '@rgrove/parse-xml';
import { getMessage, quoted, SluiceError } from '../support/errors.ts';

/** Also ends a file that includes itself. */
const MOST_FILES = 200;

export interface SiteProperty {
  name: string;
  /** Hadoop takes an empty value for none. */
  value?: string;
  isFinal: boolean;
  source: string;
}

/** The properties of a file such as `core-site.xml`, in order, with those of the files that it includes. */
export function readSiteFile(path: string, budget = { files: MOST_FILES }): SiteProperty[] {
  if (budget.files-- === 0) throw badFile(path, `is among over ${MOST_FILES} includes, or includes itself`);
  const visit = (element: XmlElement): SiteProperty[] => {
    const kind = getLocalName(element);
    if (kind === 'property') return toProperty(element, path);
    if (kind === 'configuration') return listChildren(element).flatMap(visit);
    if (kind !== 'include') return [];
    const { href = '' } = element.attributes;
    if (!/^(file:|(?![a-z]+:).)/i.test(href))
      throw badFile(path, 'includes something that is not a file on this machine');
    const included = resolve(dirname(path), href.replace(/^file:/i, ''));
    const fallback = listChildren(element).find((child) => getLocalName(child) === 'fallback');
    if (fallback && !existsSync(included)) return listChildren(fallback).flatMap(visit);
    return readSiteFile(included, budget);
  };
  const root = parse(path);
  if (!['configuration', 'property'].includes(root.name)) throw badFile(path, 'has no <configuration>');
  return visit(root);
}

function toProperty(element: XmlElement, source: string): SiteProperty[] {
  const read = (field: string): string | undefined => {
    const child = listChildren(element).findLast(({ name }) => name === field);
    return (child?.text ?? element.attributes[field])?.trim() || undefined;
  };
  const name = read('name');
  return name ? [{ name, value: read('value'), isFinal: read('final') === 'true', source }] : [];
}

function parse(path: string): XmlElement {
  const text = readText(path);
  try {
    return parseXml(text).root!;
  } catch (error) {
    if (!(error instanceof XmlError)) throw badFile(path, 'is nested too deeply');
    // The parser's own message quotes the file, which may hold a secret.
    throw badFile(path, text.trim() === '' ? 'is empty' : `is not valid XML at line ${error.line}`);
  }
}

function readText(path: string): string {
  let bytes: Buffer;
  try {
    bytes = readFileSync(path);
  } catch (cause) {
    const problem = `Cannot read the Hadoop file ${quoted(path, 300)}: ${getMessage(cause)}.`;
    throw new SluiceError('NOT_FOUND', problem, { cause, subject: { file: path } });
  }
  const byMark = { fffe: 'utf-16le', feff: 'utf-16be' }[bytes.toString('hex', 0, 2)];
  const declared = /^<\?xml[^>]*encoding=["']((?!utf-16)[\w-]+)/i.exec(bytes.toString('latin1', 0, 200))?.[1];
  const encoding = byMark ?? declared ?? 'UTF-8';
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    throw badFile(path, `is not ${encoding} text`);
  }
}

function listChildren(element: XmlElement): XmlElement[] {
  return element.children.filter((child) => child instanceof XmlElement);
}

function getLocalName({ name }: XmlElement): string {
  return name.slice(name.indexOf(':') + 1);
}

function badFile(file: string, problem: string): SluiceError {
  const details = { wayOut: "Mend it, or copy it again from the cluster's own.", subject: { file } };
  return new SluiceError('BAD_FILE', `The Hadoop file ${quoted(file, 300)} ${problem}.`, details);
}
