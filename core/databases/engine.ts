import type { Parameters } from './connection/url-parameters.ts';
import type { UrlParts } from './connection/url-syntax.ts';
import type { TlsRules, TlsSettings } from './connection/url-tls.ts';
import type { Session } from './database.ts';

/** A kind of database. Every run loads this much of every engine, so it imports no driver until `load`. */
export interface Engine<Connector extends string = string, Settings extends UrlSettings = UrlSettings> {
  /** The `connector` of its links, which is also one of its `schemes`. */
  connector: Connector;
  /** The servers that it works with, for messages. */
  products: string[];
  schemes: string[];
  defaultPort: number;
  /** The unit of the URL's `connectTimeout` and `socketTimeout`. */
  timeoutUnitMs: number;
  /** What a URL with several hosts must say, if the engine can pick the primary among them. */
  primaryParameter?: string;
  /** Takes apart what follows the scheme and its colon. */
  splitUrl(rest: string): UrlParts;
  /** Takes the engine's own parameters. Any that nobody takes are refused. */
  readParameters(parameters: Parameters, url: { scheme: string; isLocal: boolean }): Settings;
  load(): Promise<{ connect(address: Address & Settings): Promise<Session> }>;
}

/** Those of an engine's settings that shared code acts on. */
export interface UrlSettings extends TlsRules {
  /** Where names without a schema are looked up, if the URL says. */
  currentSchema?: string;
  /** Of several hosts, only the primary will be used. */
  findsPrimary?: boolean;
}

export interface Host {
  host: string;
  port: number;
}

/** All that a connection's URL and properties say. It holds the password. */
export interface Address extends Host, UrlSettings {
  otherHosts: Host[];
  database?: string;
  username?: string;
  password?: string;
  iam: boolean;
  tls: TlsSettings;
  /** 0 for no limit, here and below. */
  connectTimeoutMs: number;
  /** How long the server may stay silent while its answer is awaited. */
  socketTimeoutMs: number;
  /** The server is to refuse every write. */
  readOnly: boolean;
}
