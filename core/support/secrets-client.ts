import {
  GetSecretValueCommand,
  type GetSecretValueResponse,
  SecretsManagerClient,
} from '@aws-sdk/client-secrets-manager';
import { sharedClient } from './aws.ts';

// A file of its own, so that the SDK is loaded only when needed and the bundle keeps just this one command.

const secretsManager = sharedClient((settings) => new SecretsManagerClient(settings));

/** An ARN is asked for in its own region. */
export async function getSecretValue(id: string): Promise<GetSecretValueResponse> {
  const region = /^arn:[\w-]+:secretsmanager:([a-z\d-]+):/.exec(id)?.[1];
  return (await secretsManager({ region })).send(new GetSecretValueCommand({ SecretId: id }));
}
