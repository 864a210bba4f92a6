import { describe } from 'vitest';
import { useAws } from '../support/aws/index.ts';
import { newLocation, STORES } from '../support/aws/places.ts';
import { testStoreContract } from './store.ts';

const aws = useAws();

describe.each(STORES)('the %s store', (kind) =>
  testStoreContract({
    newLocation: () => newLocation(kind, aws),
    openUploads: (location) => aws.s3.openUploads(location),
  }),
);
