import { resolve } from 'node:path';
import { unescape } from 'node:querystring';
import { quoted, SluiceError } from '../../support/errors.ts';
import type { StoreKind } from '../store.ts';
import { LOCAL_TRAITS } from './traits.ts';

export const localKind: StoreKind = {
  traits: LOCAL_TRAITS,

  resolve({ text, authority, path }) {
    // A partition directory's `%XX` is part of its name on disk.
    const decoded = path.replace(/[^/]+/g, (name) => (name.includes('=') ? name : unescape(name)));
    if (authority === '' || authority === 'localhost') return resolve('/', decoded);
    const wayOut = 'A local path takes three slashes: file:///PATH.';
    throw new SluiceError('USAGE', `${quoted(text)} names a host.`, wayOut);
  },

  open: async (location) => new (await import('./store.ts')).LocalStore(location),
};
