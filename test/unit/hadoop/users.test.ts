import fc from 'fast-check';
import { expect, test } from 'vitest';
import { toShortName } from '../../../core/hadoop/short-name.ts';
import { parseTokens } from '../../../core/hadoop/token-file.ts';

const RULES = `RULE:[2:$1@$0](nn@.*)s/.*/hdfs/
  RULE:[1:$1@$0](.*@\\QAD.EXAMPLE\\E$)s/@\\QAD.EXAMPLE\\E$//L
  RULE:[1:$1](svc-.*)s/-/_/g`;

test.each([
  ['nn/host@EXAMPLE', 'hdfs'],
  ['Ana.Ruiz@AD.EXAMPLE', 'ana.ruiz'],
  ['Ana@ADxEXAMPLE', 'Ana'],
  ['svc-a-b@EXAMPLE', 'svc_a_b'],
  ['etl/edge@EXAMPLE', 'etl'],
  ['plain', 'plain'],
])('%s is the user %s', (principal, user) => expect(toShortName(principal, `${RULES} DEFAULT`)).toBe(user));

test('a principal that no rule fits is refused', () => {
  expect(() => toShortName('etl@EXAMPLE', RULES)).toThrow(/No rule/);
});

function field(content) {
  const bytes = Buffer.from(content);
  const { length } = bytes;
  const count = length < 128 ? [length] : length < 256 ? [0x8f, length] : [0x8e, length >> 8, length & 255];
  return Buffer.concat([Buffer.from(count), bytes]);
}

test('a token file gives its HDFS tokens, and is refused if it is cut short', () => {
  const token = fc.record({
    owner: fc.string(),
    password: fc.uint8Array({ maxLength: 400, size: 'max' }),
    kind: fc.constantFrom('HDFS_DELEGATION_TOKEN', 'SWEBHDFS delegation', 'RM_DELEGATION_TOKEN'),
    service: fc.string(),
  });
  const encode = ({ owner, password, kind, service }) =>
    Buffer.concat([Buffer.concat([Buffer.of(0), field(owner)]), password, kind, service].map(field));
  const parses = fc.property(fc.array(token, { minLength: 1 }), fc.nat(), (tokens, cut) => {
    const entries = tokens.flatMap((each) => [field('alias'), encode(each)]);
    const file = Buffer.concat([Buffer.from('HDTS\0'), Buffer.of(tokens.length), ...entries]);
    expect(parseTokens(file)).toEqual(
      tokens
        .filter(({ kind }) => kind.includes('HDFS'))
        .map((each) => ({
          owner: each.owner,
          service: each.service,
          encoded: encode(each).toString('base64url'),
        })),
    );
    expect(() => parseTokens(file.subarray(0, cut % file.length))).toThrow(/cut short|format/);
  });
  fc.assert(parses, { seed: 1 });
});
