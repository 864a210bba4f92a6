import { SluiceError } from '../support/errors.ts';
import { damaged } from './keys.ts';

/** The version of every document that Sluice keeps beside a dataset. Version 2 only adds keys to version 1. */
export const FORMAT_VERSION = 2;

export interface Versioned {
  formatVersion: number;
}

export function parseVersioned<T extends Versioned>(bytes: Buffer, name: string): T {
  let document: { formatVersion?: unknown } | null = null;
  try {
    document = JSON.parse(new TextDecoder().decode(bytes));
  } catch {
    // Reported below, like any other content that is not ours.
  }
  const version = document?.formatVersion;
  if (version === 1 || version === FORMAT_VERSION) return document as T;
  if (typeof version === 'number' && version > FORMAT_VERSION) {
    throw new SluiceError(
      'UNSUPPORTED',
      `${name} has format version ${version}, and this Sluice reads up to version ${FORMAT_VERSION}.`,
      { wayOut: 'Upgrade Sluice.', subject: { file: name } },
    );
  }
  throw damaged(name, 'is damaged');
}
