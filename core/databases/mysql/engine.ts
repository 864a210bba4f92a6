import { splitServerUrl } from '../connection/url-syntax.ts';
import type { Engine } from '../engine.ts';
import { readParameters } from './address.ts';

export const mysql: Engine<'mysql', ReturnType<typeof readParameters>> = {
  connector: 'mysql',
  products: ['MySQL', 'MariaDB'],
  schemes: ['mysql', 'mariadb'],
  defaultPort: 3306,
  timeoutUnitMs: 1,
  splitUrl: splitServerUrl,
  readParameters,
  load: () => import('./session.ts'),
};
