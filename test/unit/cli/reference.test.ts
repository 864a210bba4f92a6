import { expect, test } from 'vitest';
import { renderFlagsPage, renderJobKeysPage } from '../../../scripts/reference-pages.ts';

test.each([
  ['flags.md', renderFlagsPage],
  ['job-keys.md', renderJobKeysPage],
])('docs/reference/%s is current', async (name, render) => {
  await expect(render()).toMatchFileSnapshot(`../../../docs/reference/${name}`);
});
