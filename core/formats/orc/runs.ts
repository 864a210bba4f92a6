// What writing and reading runs have in common.

/** The top two bits of a run's header in version 2. */
export const [SHORT_REPEAT, DIRECT, PATCHED_BASE, DELTA] = [0, 1, 2, 3];
export const LONGEST_RUN = 512;
export const SHORTEST_REPEAT = 3;

/** The bits of a packed value, by their code. */
export const WIDTHS = Uint8Array.from({ length: 32 }, (_, code) =>
  code < 24 ? code + 1 : [26, 28, 30, 32, 40, 48, 56, 64][code - 24],
);

/** ORC counts a timestamp's seconds from the start of 2015. */
export const EPOCH_SECONDS = 1_420_070_400;
