// Keeps a stack's runs within the caps of its links.
import {
  type CappedLink,
  claimConnections,
  findLinkName,
  releaseClaim,
  sizeRequest,
} from '../core/home/connection-cap.ts';
import { SILENT_MS } from '../core/home/history.ts';
import type { Job } from '../core/job/schema.ts';
import { countMappers } from '../core/runner/mappers.ts';
import { RunFiles } from '../core/runner/run-files.ts';
import type { Run } from '../core/runner/tool.ts';
import type { LambdaContext } from './context.ts';
import { pauseSeconds } from './progress.ts';

/** The mappers that the run may have: undefined where there is no cap, and 0 while it must wait. */
export async function claimMappers(
  { id, job, startedMs }: Omit<Run<Job>, 'context'>,
  context: LambdaContext,
): Promise<number | undefined> {
  const link = listCapped(context).find(({ name }) => name === findLinkName(job));
  if (!link) return undefined;
  const { toMappers, ...size } = sizeRequest(job, countMappers({ job, context }), 'stack');
  const now = Date.now();
  const held = await claimConnections(
    context.home,
    link,
    { id, sinceMs: startedMs, ...size },
    { waitUntilMs: now + pauseSeconds(now - startedMs) * 1000, holdUntilMs: now + SILENT_MS },
  );
  return held && toMappers(held);
}

/** For a run that has ended with no other Lambda left. Any other's claim ends by itself, soon after its outcome. */
export async function releaseConnections(context: LambdaContext, run: string): Promise<void> {
  const capped = listCapped(context);
  if (capped.length === 0) return;
  const release = async (): Promise<void> => {
    const start = await new RunFiles(context.home, run).start();
    const link = start && capped.find(({ name }) => name === findLinkName(start.job));
    await context.sessions.close();
    if (link) await releaseClaim(context.home, link, run);
  };
  await release().catch(() => {});
}

function listCapped({ deployment }: LambdaContext): CappedLink[] {
  return deployment.links.flatMap((link) =>
    'maxConnections' in link && link.maxConnections
      ? { name: link.name, maxConnections: link.maxConnections }
      : [],
  );
}
