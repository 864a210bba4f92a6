import { testStoreContract } from '../contracts/store.ts';
import { useGateway } from './gateway.ts';

testStoreContract(useGateway());
