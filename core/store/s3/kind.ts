import { quoted, SluiceError } from '../../support/errors.ts';
import { resolveUnder } from '../keys.ts';
import type { StoreKind } from '../store.ts';
import { S3_TRAITS } from './traits.ts';

export const s3Kind: StoreKind = {
  traits: S3_TRAITS,

  resolve({ text, authority, path }) {
    if (/^[a-z\d][\w.-]*$/i.test(authority)) return resolveUnder(`s3://${authority}`, path);
    throw new SluiceError('USAGE', `${quoted(text)} names no bucket.`, 'Write s3://BUCKET/PREFIX.');
  },

  open: async (location) => new (await import('./store.ts')).S3Store(location),
};
