import type { Parameters } from '../connection/url-parameters.ts';
import type { Address } from '../engine.ts';

/** The kind of server that a URL insists on, in pgJDBC's words and libpq's. With one host, a preference changes nothing. */
const TARGETS = {
  primary: 'primary',
  master: 'primary',
  standby: 'standby',
  secondary: 'standby',
  slave: 'standby',
  'read-write': 'read-write',
  'read-only': 'read-only',
  any: undefined,
  preferprimary: undefined,
  prefersecondary: undefined,
  preferslave: undefined,
  'prefer-standby': undefined,
} as const;

/** Whether the login proves that the server, and no one in between, holds the TLS key. */
const CHANNEL_BINDINGS = { disable: 'disable', prefer: 'prefer', require: 'require' } as const;

export function readParameters(parameters: Parameters) {
  const target = parameters.choice(TARGETS, 'targetServerType', 'target_session_attrs');
  const channelBinding = parameters.choice(CHANNEL_BINDINGS, 'channel_binding', 'channelBinding');
  const options = parameters.text('options') ?? '';
  return {
    currentSchema: parameters.text('currentSchema', 'searchpath'),
    applicationName: parameters.text('ApplicationName', 'application_name') ?? 'sluice',
    options: options.replace(/(^|\+)-c\+/g, ' -c ').trim(),
    target,
    findsPrimary: target === 'primary' || target === 'read-write',
    channelBinding,
    tlsNeededBy: channelBinding === 'require' ? 'channel_binding=require' : undefined,
  };
}

export type PostgresAddress = Address & ReturnType<typeof readParameters>;
