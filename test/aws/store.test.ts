import { testStoreContract } from '../unit/store/contract.ts';
import { useGateway } from './gateway.ts';

testStoreContract(useGateway());
