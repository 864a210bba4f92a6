import { App } from 'aws-cdk-lib';
import { getMessage } from '../../core/support/errors.ts';
import { stackFromConfig } from '../index.ts';

// In an app of your own: import { stackFromConfig } from 'sluice/cdk';
const app = new App();
try {
  stackFromConfig(app, app.node.tryGetContext('config') ?? 'sluice.json');
  app.synth();
} catch (error) {
  console.error(getMessage(error));
  process.exit(1);
}
