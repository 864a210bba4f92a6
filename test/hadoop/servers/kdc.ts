import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { freePort } from '../../../scripts/servers.ts';
import { needPackage } from '../../support/install.ts';
import { startDaemon } from './daemon.ts';

export const REALM = 'SLUICE.TEST';

/** MIT's KDC. Its clients need KRB5_CONFIG, or `-Djava.security.krb5.conf`, set to `config`. */
export interface Kdc {
  directory: string;
  config: string;
}

export async function startKdc(directory: string) {
  needPackage('krb5-kdc', ['test', '-x', '/usr/sbin/krb5kdc']);
  needPackage('krb5-admin-server', ['test', '-x', '/usr/sbin/kadmin.local']);
  mkdirSync(directory, { recursive: true });
  const port = await freePort();
  const kdc: Kdc = { directory, config: join(directory, 'krb5.conf') };
  writeFileSync(
    kdc.config,
    `[libdefaults]
default_realm = ${REALM}
dns_lookup_kdc = false
dns_lookup_realm = false
dns_canonicalize_hostname = false
qualify_shortname = ""
rdns = false
udp_preference_limit = 1
[realms]
${REALM} = {
  kdc = 127.0.0.1:${port}
  kdc_listen = 127.0.0.1:${port}
  kdc_tcp_listen = 127.0.0.1:${port}
  database_name = ${directory}/principals
  key_stash_file = ${directory}/stash
}
[logging]
kdc = STDERR
`,
  );
  run(kdc, ['/usr/sbin/kdb5_util', 'create', '-s', '-P', 'master-pa55word']);
  const log = join(directory, 'kdc.log');
  return {
    kdc,
    stop: await startDaemon(['/usr/sbin/krb5kdc', '-n'], { port, log, env: toEnvironment(kdc) }),
  };
}

/** Adds the principals that are missing, such as `hive/localhost`, and gives a keytab that holds them all. */
export function addPrincipals(kdc: Kdc, ...principals: string[]): string {
  const keytab = join(kdc.directory, `${encodeURIComponent(principals.join())}.keytab`);
  for (const principal of principals)
    for (const query of [`addprinc -randkey ${principal}`, `ktadd -norandkey -k ${keytab} ${principal}`])
      run(kdc, ['/usr/sbin/kadmin.local', '-q', query]);
  return keytab;
}

/** Runs `kinit` for a user, who is added if need be, and gives the variables under which a program is that user. */
export function logIn(kdc: Kdc, user: string) {
  const cache = `FILE:${join(kdc.directory, `${encodeURIComponent(user)}.cache`)}`;
  run(kdc, ['kinit', '-c', cache, '-k', '-t', addPrincipals(kdc, user), user]);
  return { KRB5_CONFIG: kdc.config, KRB5CCNAME: cache };
}

function toEnvironment({ config }: Kdc) {
  return { KRB5_CONFIG: config, KRB5_KDC_PROFILE: config };
}

function run(kdc: Kdc, [program, ...args]: string[]) {
  execFileSync(program, args, { env: { ...process.env, ...toEnvironment(kdc) }, stdio: 'pipe' });
}
