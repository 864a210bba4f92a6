import { JOBS, playOperators } from './operator.ts';

const FIRST = Number(process.env.SLUICE_FAULT_SEED ?? 1);
const SEEDS = Array.from({ length: Number(process.env.SLUICE_OPERATOR_SEEDS ?? 3) }, (_, at) => FIRST + at);

playOperators(() => SEEDS.flatMap((seed) => Object.keys(JOBS).map((job) => [job, seed])), 3);
