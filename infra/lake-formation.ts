import { Stack, Token } from 'aws-cdk-lib';
import type { IRole } from 'aws-cdk-lib/aws-iam';
import { CfnPrincipalPermissions } from 'aws-cdk-lib/aws-lakeformation';
import type { Construct } from 'constructs';
import { quoted, SluiceError } from '../core/support/errors.ts';
import type { LakeFormationProps } from './props.ts';

/** Lake Formation checks Glue calls on top of IAM. The files are still read and written with the roles' own S3 rights. */
export function grantInLakeFormation(
  scope: Construct,
  roles: IRole[],
  { databases, locations = [] }: LakeFormationProps,
): void {
  const { account: catalogId, partition } = Stack.of(scope);
  let previous: CfnPrincipalPermissions | undefined;
  const grant = (id: string, resource: CfnPrincipalPermissions.ResourceProperty, permissions: string[]) => {
    for (const role of roles) {
      const granted = new CfnPrincipalPermissions(scope, `${role.node.id} ${id}`, {
        principal: { dataLakePrincipalIdentifier: role.roleArn },
        resource,
        permissions,
        permissionsWithGrantOption: [],
      });
      // One at a time, since Lake Formation may refuse grants that meet as a concurrent modification.
      if (previous) granted.node.addDependency(previous);
      previous = granted;
    }
  };
  for (const name of new Set(databases)) {
    grant(`database ${name}`, { database: { catalogId, name } }, ['CREATE_TABLE', 'DESCRIBE']);
    // IAM still keeps the roles from dropping a table, and from Lake Formation's credentials for its data.
    grant(`tables ${name}`, { table: { catalogId, databaseName: name, tableWildcard: {} } }, ['ALL']);
  }
  locations.forEach((location, index) => {
    const path = /^s3:\/\/(.+?)\/*$/.exec(location)?.[1];
    if (!path)
      throw new SluiceError(
        'USAGE',
        `Write the Lake Formation location ${quoted(location)} as s3://BUCKET/PREFIX.`,
      );
    const dataLocation = { catalogId, resourceArn: `arn:${partition}:s3:::${path}` };
    grant(`location ${Token.isUnresolved(path) ? index : path}`, { dataLocation }, ['DATA_LOCATION_ACCESS']);
  });
}
