import { splitServerUrl } from '../connection/url-syntax.ts';
import type { Engine } from '../engine.ts';
import { readParameters } from './address.ts';

export const postgres: Engine<'postgresql', ReturnType<typeof readParameters>> = {
  connector: 'postgresql',
  products: ['PostgreSQL'],
  schemes: ['postgresql', 'postgres'],
  defaultPort: 5432,
  timeoutUnitMs: 1000,
  primaryParameter: 'targetServerType=primary',
  // pgJDBC's short form, jdbc:postgresql:database, means this machine.
  splitUrl: (rest) => splitServerUrl(rest.replace(/^(?!\/\/)\/?(?=[^:@?]*(\?|$))/, '//localhost/')),
  readParameters,
  load: () => import('./session.ts'),
};
