import { holdsSecret } from '../databases/connection/url-parameters.ts';
import { splitCredentials } from '../databases/connection/url.ts';
import {
  isKafkaUrl,
  isRegistryUrl,
  isSecretProperty,
  REGISTRY_ADDRESS,
  splitKafkaUrl,
} from '../kafka/url.ts';
import { refuseCredentials } from '../store/location.ts';
import { SluiceError } from '../support/errors.ts';
import type { DatabaseAccess } from './schema.ts';

/** A URL without its account, fit to be stored and shown. Only a database's URL may come with one. */
export function splitConnect(url: string): ReturnType<typeof splitCredentials> {
  if (isKafkaUrl(url)) splitKafkaUrl(url);
  else if (!isRegistryUrl(url)) return splitCredentials(url);
  else if (!REGISTRY_ADDRESS.test(url))
    throw new SluiceError(
      'USAGE',
      "A schema registry's URL cannot hold an account or a query.",
      'Keep the account in a link.',
    );
  return { url };
}

/** Whether storing these settings would store a password. Credentials in the place of one are refused. */
export function holdsPassword(access: DatabaseAccess): boolean {
  const { connect, parameters = {}, passwordFile, passwordSecret } = access;
  refuseCredentials(passwordFile ?? '');
  refuseCredentials(passwordSecret ?? '');
  return (
    Object.entries(parameters).some((entry) => isSecretProperty(entry[0]) || holdsSecret(entry)) ||
    (connect !== undefined && splitConnect(connect).password !== undefined)
  );
}
