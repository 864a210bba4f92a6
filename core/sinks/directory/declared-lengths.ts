export { createMisreadCheck as createLengthCheck } from './misread.ts';
