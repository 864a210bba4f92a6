import { expect, test } from 'vitest';
import { checkLocation, checkModule, databaseLink, secretId } from '../../../functions/deployment.ts';

const deployment = {
  home: 's3://lake/raw/_sluice-home',
  filesystem: 's3://lake/raw',
  links: [
    { name: 'shop', connector: 'mysql', connect: 'jdbc:mysql://db:3306/shop', passwordSecret: 'arn:shop' },
    { name: 'inbox', connector: 's3', location: 's3://partner' },
  ],
  readOnlyLinks: ['inbox'],
  secrets: { pepper: 'arn:pepper' },
  modules: ['mask'],
};

test.each([
  ['s3://lake/raw', 'read write'],
  ['s3://lake/raw/orders', 'read write'],
  ['s3://partner/any', 'read'],
  ['s3://lake', ''],
  ['s3://lake/rawer', ''],
  ['s3://partners/any', ''],
  ['s3://lake/raw/../hr', ''],
  ['s3://lake/raw/_sluice-home', ''],
  ['s3://lake/raw/_sluice-home/runs', ''],
  ['/tmp/raw', ''],
])('%s is open to "%s"', (location, uses) => {
  for (const use of ['read', 'write']) {
    const check = expect(() => checkLocation(deployment, location, use));
    if (uses.includes(use)) check.not.toThrow();
    else check.toThrow(expect.objectContaining({ code: 'DENIED' }));
  }
});

test.each(['connect', 'username', 'passwordFile', 'passwordSecret', 'parameters'])(
  '%s cannot change a link',
  (key) => {
    expect(() => databaseLink(deployment, { link: 'shop', [key]: '' })).toThrow(`Remove "${key}"`);
  },
);

test("only granted secrets and deployed modules can be named, and a link's secret is not one", () => {
  expect([secretId(deployment, 'pepper'), secretId(deployment, 'arn:pepper')]).toEqual([
    'arn:pepper',
    'arn:pepper',
  ]);
  for (const name of ['arn:shop', 'shop', 'constructor'])
    expect(() => secretId(deployment, name)).toThrow(/it has "pepper"/);
  expect(() => checkModule(deployment, 'mask')).not.toThrow();
  for (const name of ['./mask', 'node:fs'])
    expect(() => checkModule(deployment, name)).toThrow(/it has "mask"/);
});
