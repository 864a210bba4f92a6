import { explainAwsError, isAwsError } from './aws.ts';
import { quoted, SluiceError } from './errors.ts';

/** The current value of a Secrets Manager secret, by name or ARN. Never cached, because secrets rotate. */
export async function readSecret(id: string): Promise<string> {
  const { getSecretValue } = await import('./secrets-client.ts');
  try {
    const { SecretString, SecretBinary } = await getSecretValue(id);
    return SecretString ?? new TextDecoder().decode(SecretBinary);
  } catch (cause) {
    if (isAwsError(cause, 'ResourceNotFoundException')) {
      const problem = `Secrets Manager has no secret ${quoted(id)}.`;
      throw new SluiceError('NOT_FOUND', problem, 'Check its name and the region.');
    }
    const doing = `read the secret ${quoted(id)}`;
    throw explainAwsError(cause, { doing, needs: 'secretsmanager:GetSecretValue', code: 'AUTHENTICATION' });
  }
}

/** Reads the JSON that RDS keeps, or takes any other text as the password itself. No error quotes the text. */
export function parseDatabaseSecret(text: string): { username?: string; password: string } {
  const bare = text.replace(/^\uFEFF/, '');
  if (!/^\s*\{\s*["'“}]|"password"\s*:/i.test(bare)) return { password: bare.replace(/[\r\n]+$/, '') };
  let fields: Map<string, unknown>;
  try {
    fields = new Map(Object.entries(JSON.parse(bare)).map(([name, value]) => [name.toLowerCase(), value]));
  } catch {
    throw badSecret('it looks like JSON but is not valid JSON');
  }
  const getText = (name: string): string | undefined => {
    const value = fields.get(name) ?? undefined;
    if (value === undefined || typeof value === 'string') return value;
    if (Number.isSafeInteger(value)) return String(value);
    throw badSecret(`its "${name}" is not text`);
  };
  const password = getText('password');
  if (password === undefined) throw badSecret('it has no "password"');
  return { username: getText('username'), password };
}

function badSecret(reason: string): SluiceError {
  const wayOut = 'Store {"username": "...", "password": "..."}, or the password alone.';
  return new SluiceError('USAGE', `Cannot use the database secret: ${reason}.`, wayOut);
}
