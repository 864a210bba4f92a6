import { generateAuthTokenFromCredentialsProvider } from 'aws-msk-iam-sasl-signer-js';
import { glueClient } from '../catalog/glue.ts';
import { getMessage, SluiceError } from '../support/errors.ts';

/** A token for MSK's IAM login, which lasts 15 minutes. The Region is the cluster's, or else the user's. */
export async function signToken(region: string | undefined): Promise<string> {
  // Any client will do, for the credentials that the SDK finds.
  const { config } = await glueClient({ region });
  try {
    const signing = { region: await config.region(), awsCredentialsProvider: config.credentials };
    return (await generateAuthTokenFromCredentialsProvider(signing)).token;
  } catch (cause) {
    throw new SluiceError('AUTHENTICATION', `Cannot sign the IAM login to Kafka: ${getMessage(cause)}`, {
      cause,
    });
  }
}
