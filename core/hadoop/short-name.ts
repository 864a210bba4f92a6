import { quoted, SluiceError } from '../support/errors.ts';

const RULE = /DEFAULT|RULE:\[(\d*):([^\]]*)\](?:\(([^)]*)\))?(?:s\/([^/]*)\/([^/]*)\/(g)?)?\/?(L)?/g;

/** The user that a Kerberos principal is on the cluster, by the rules of `hadoop.security.auth_to_local`. */
export function toShortName(principal: string, rules: string): string {
  const [name, realm] = principal.split('@');
  if (realm === undefined && !name.includes('/')) return name;
  const parts = [realm, ...name.split('/')];
  for (const [rule, count, format, pattern, from, to, global, lower] of rules.matchAll(RULE)) {
    // Hadoop asks for its own realm here, which we cannot know. It would refuse every call of a user from another.
    if (rule === 'DEFAULT') return parts[1];
    if (Number(count) !== parts.length - 1) continue;
    const base = format.replace(/\$(\d+)/g, (_, index) => parts[Number(index)] ?? '');
    if (pattern !== undefined && !toRegExp(`^(?:${pattern})$`).test(base)) continue;
    const short = from === undefined ? base : base.replace(toRegExp(from, global), to);
    return lower ? short.toLowerCase() : short;
  }
  throw new SluiceError(
    'AUTHENTICATION',
    `No rule of hadoop.security.auth_to_local fits ${quoted(principal)}.`,
  );
}

/** Cloudera's rules quote realms with Java's `\Q` and `\E`. */
function toRegExp(java: string, flags?: string): RegExp {
  return new RegExp(
    java.replace(/\\Q(.*?)\\E/g, (_, text: string) => text.replace(/\W/g, '\\$&')),
    flags,
  );
}
