import { SluiceError } from '../../support/errors.ts';

export const EXAMPLES = 'Write jdbc:mysql://host:3306/database or jdbc:postgresql://host:5432/database.';

/** An @ in any other parameter is more likely the end of a password that was not escaped. */
const MAY_HOLD_AT_SIGN =
  /^(user(name)?|\w*password|sessionVariables|options|application_?name|host|(server)?ssl[\w-]+)=/i;

/** A URL's pieces, still escaped. Without the credentials, it is `lead`, `place` and the other `pairs`. */
export interface UrlParts {
  lead: string;
  userInfo?: string;
  /** The hosts, and then a slash and the database. */
  place: string;
  pairs: string[];
}

/** Reads `//user:password@host:port/database?name=value`. By hand, since people leave passwords unescaped. */
export function splitServerUrl(rest: string): UrlParts {
  const lead = /^(?:(?:aurora|loadbalance|replication|sequential|failover):)?\/\//i.exec(rest)?.[0];
  if (!lead) throw malformed('lacks "//"');
  const body = rest.slice(lead.length);
  const queryAt = body.search(/\?(?:[\w.&-]*$|[\w.&-]+=)/);
  const head = queryAt < 0 ? body : body.slice(0, queryAt);
  const at = head.lastIndexOf('@');
  const place = head.slice(at + 1);
  // Checked here, so that a piece of a password is never taken for a host and shown.
  if (!/^(?:(?:\[[\da-f:.%\w]+\]|[^\s:/?,;=()[\]]*)(?::\d*)?,?)(?:,[^/]*)?(?:\/[^;=?]*)?$/i.test(place))
    throw malformed('has no valid host, port and database (in a password, write ? as %3F)');
  const userInfo = at < 0 ? undefined : head.slice(0, at);
  // Parameters that were not recognised as such, with the @ of a password taken for the start of the host.
  if (userInfo && /[?&;]\s*password\s*=/i.test(userInfo))
    throw malformed('has parameters that cannot be read (write them as ?name=value&name=value)');
  const pairs = queryAt < 0 ? [] : body.slice(queryAt + 1).split(/&(?:amp;)?/);
  if (pairs.some((pair) => pair.includes('@') && !MAY_HOLD_AT_SIGN.test(pair)))
    throw malformed('has a stray @ (in a password, write ? as %3F and & as %26)');
  return { lead, userInfo, place, pairs: pairs.filter((pair) => pair !== '') };
}

export function decodePair(pair: string): [string, string] {
  const [name, ...value] = pair.split('=');
  return [decode(name).trim(), decode(value.join('='))];
}

/** MariaDB's driver decodes nothing, so its users have passwords with a bare % in their URLs. */
export function decode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** Never quotes the URL, which may hold a password. */
export function malformed(fault: string): SluiceError {
  return new SluiceError('USAGE', `The connection URL ${fault}.`, EXAMPLES);
}
