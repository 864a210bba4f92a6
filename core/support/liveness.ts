import { createHash } from 'node:crypto';
import { readFileSync, readlinkSync } from 'node:fs';
import { hostname } from 'node:os';

/**
 * How a tag names the machine. A `host` tag is still recognised after a reboot, so what the crash left is cleared at
 * once. A `boot` tag also tells apart two machines of one name, as any two clients of a database may be.
 */
type Scope = 'host' | 'boot';

let machineIds: Record<Scope, string> | undefined;

/** Names this process as `<8 hex digits>-<process id>`, so that a later run can tell when what it left may go. */
export function processTag(scope: Scope = 'host'): string {
  return `${getMachineIds()[scope]}-${process.pid}`;
}

/** True only for a process of this machine that is gone. */
export function hasEnded(tag: string): boolean {
  const [, machine, pid] = /^(\w+)-(\d{1,9})$/.exec(tag) ?? [];
  if (!Object.values(getMachineIds()).includes(machine)) return false;
  try {
    // Signal 0 only asks whether the process exists. Another user's process answers EPERM.
    process.kill(Number(pid), 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'ESRCH';
  }
  // A killed process keeps its id, as a zombie, until its parent asks after it.
  return /\) Z [^)]*$/.test(readProc(() => readFileSync(`/proc/${pid}/stat`, 'utf8')));
}

/** Containers may share a disk and even a host name, so the namespace of process ids is part of a machine's id. */
function getMachineIds(): Record<Scope, string> {
  if (machineIds) return machineIds;
  const digest = (text: string): string => createHash('sha256').update(text).digest('hex').slice(0, 8);
  const namespace = readProc(() => readlinkSync('/proc/self/ns/pid'));
  const boot = readProc(() => readFileSync('/proc/sys/kernel/random/boot_id', 'utf8'));
  machineIds = { host: digest(hostname() + namespace), boot: digest([hostname(), boot, namespace].join()) };
  return machineIds;
}

/** Empty on a system without /proc. */
function readProc(read: () => string): string {
  try {
    return read();
  } catch {
    return '';
  }
}
