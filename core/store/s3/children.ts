import { ListObjectsV2Command } from '@aws-sdk/client-s3';
import { Prefix } from './prefix.ts';

export async function firstChildren(location: string, directory: string, most: number): Promise<string[]> {
  const place = new Prefix(location);
  const path = place.path + directory;
  const request = { Bucket: place.bucket, Prefix: path, Delimiter: '/', MaxKeys: most };
  const { Contents = [], CommonPrefixes = [] } = await place.call('list', directory, (s3) =>
    s3.send(new ListObjectsV2Command(request)),
  );
  return [...Contents.map(({ Key }) => Key!), ...CommonPrefixes.map((each) => each.Prefix!)].map((key) =>
    key.slice(path.length).replace(/\/$/, ''),
  );
}
