import { generateAuthToken } from 'aws-msk-iam-sasl-signer-js';
import { getMessage, SluiceError } from '../support/errors.ts';

/** A token for MSK's IAM login, signed with the AWS credentials of this process. It lasts 15 minutes. */
export async function signToken(region = process.env.AWS_REGION): Promise<string> {
  if (!region)
    throw new SluiceError(
      'USAGE',
      "The brokers' names do not show the cluster's Region.",
      'Set aws.region in the URL.',
    );
  try {
    return (await generateAuthToken({ region })).token;
  } catch (cause) {
    throw new SluiceError('AUTHENTICATION', `Cannot sign the IAM login to Kafka: ${getMessage(cause)}`, {
      cause,
    });
  }
}
