import { quoted, SluiceError } from '../support/errors.ts';
import { listLocations } from './locations.ts';
import type { Job } from './schema.ts';

/** For a job that is to run on a stack, where `hdfs://` only means a path under the default filesystem. */
export function refuseWebHdfs(job: Job): void {
  const location = listLocations(job).find((each) => /^s?webhdfs:/i.test(each));
  if (location === undefined) return;
  const wayOut = 'Run the job on a machine that can reach the cluster, or name a place on S3.';
  throw new SluiceError('UNSUPPORTED', `A stack cannot use ${quoted(location)}, which is on HDFS.`, wayOut);
}
