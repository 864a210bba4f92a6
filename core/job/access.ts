import { holdsSecret } from '../databases/connection/url-parameters.ts';
import { splitCredentials } from '../databases/connection/url.ts';
import { refuseCredentials } from '../store/location.ts';
import type { DatabaseAccess } from './schema.ts';

/** Whether storing these settings would store a password. Credentials in the place of one are refused. */
export function holdsPassword(access: DatabaseAccess): boolean {
  const { connect, parameters = {}, passwordFile, passwordSecret } = access;
  refuseCredentials(passwordFile ?? '');
  refuseCredentials(passwordSecret ?? '');
  return (
    Object.entries(parameters).some((entry) => /password/i.test(entry[0]) || holdsSecret(entry)) ||
    (connect !== undefined && splitCredentials(connect).password !== undefined)
  );
}
