import { SignatureV4 } from '@smithy/signature-v4';
import { glueClient } from '../../catalog/glue.ts';
import { explainAwsError } from '../../support/aws.ts';

type Request = { method: string; headers: Record<string, string>; body?: string };

/** The request's headers with AWS's signature among them. The Region is the URL's, or else the user's. */
export async function signRequest(url: URL, request: Request, service: string, region?: string) {
  // Any client will do, for the credentials that the SDK finds.
  const { config } = await glueClient({
    region: region ?? /\.([a-z]{2}(?:-[a-z]+)+-\d+)\.amazonaws\.com/.exec(url.hostname)?.[1],
  });
  const { credentials, sha256 } = config;
  const signing = new SignatureV4({ service, region: config.region, credentials, sha256 }).sign({
    ...request,
    protocol: url.protocol,
    hostname: url.hostname,
    path: url.pathname,
    query: Object.fromEntries(url.searchParams),
    headers: { ...request.headers, host: url.host },
  });
  const { headers } = await signing.catch((cause: unknown) => {
    throw explainAwsError(cause, {
      doing: `sign a call to ${url.origin}`,
      needs: `${service}:*`,
      code: 'CATALOG',
    });
  });
  return headers;
}
