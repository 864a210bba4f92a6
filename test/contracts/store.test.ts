import { describe } from 'vitest';
import { STORE_KINDS } from '../../core/store/kinds.ts';
import { useAws } from '../support/aws/index.ts';
import { newLocation } from '../support/aws/places.ts';
import { testStoreContract } from './store.ts';

const aws = useAws();

/** A registered kind that is missing here fails every test. */
const NEW_LOCATIONS = {
  file: () => newLocation('local', aws),
  s3: () => newLocation('s3', aws),
};

const schemes = new Set(Object.values(STORE_KINDS).map(({ traits }) => traits.scheme));
// It needs a cluster, so test/hadoop holds it to the contract.
schemes.delete('hdfs');

describe.each([...schemes])('the %s store', (scheme) =>
  testStoreContract({
    newLocation: NEW_LOCATIONS[scheme],
    openUploads: (location) => aws.s3.openUploads(location),
  }),
);
