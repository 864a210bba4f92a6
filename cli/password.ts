import { text } from 'node:stream/consumers';
import { SluiceError } from '../core/support/errors.ts';
import { type Options, usageError } from './options.ts';

/** `given`, unless `-P` says to ask: on a terminal, or else by taking the first line of standard input. */
export async function getPassword(options: Options, given?: string): Promise<string | undefined> {
  if (!options.has('P')) return given;
  if (!process.stdin.isTTY) {
    const input = await text(process.stdin);
    if (input !== '') return input.split(/\r?\n/)[0];
    throw usageError(
      'A password is needed, but there is no terminal to ask on and standard input is empty. Use --password-file or --password-alias.',
    );
  }
  const { read } = await import('read');
  try {
    return await read<string>({
      prompt: 'Enter password:',
      silent: true,
      output: process.stderr,
      terminal: true,
    });
  } catch (cause) {
    throw new SluiceError('STOPPED', 'No password was entered.', { cause });
  } finally {
    process.stderr.write('\n');
  }
}
