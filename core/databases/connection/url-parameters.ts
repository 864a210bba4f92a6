import { quoted, SluiceError } from '../../support/errors.ts';

const words = (text: string): string[] => text.toLowerCase().split(/\s+/).filter(Boolean);

/** Parameters with no bearing on what Sluice reads or writes. */
const HARMLESS = new Set([
  // The server converts all text to and from UTF-8.
  ...words(`useUnicode characterEncoding characterSetResults charset encoding client_encoding
    allowEncodingChanges`),
  // They tell a driver how to shift times into the JVM's zone. Sluice shifts none.
  ...words(`serverTimezone connectionTimeZone timezone useTimezone useLegacyDatetimeCode preserveInstants
    useJDBCCompliantTimezoneShift useSSPSCompatibleTimezoneShift noTimezoneConversionForTimeType
    forceConnectionTimeZoneToSession noDatetimeStringSync sendFractionalSeconds useFractionalSeconds
    treatUtilDateAsTimestamp`),
  // Fetching, batching and caching inside a driver.
  ...words(`useCursorFetch defaultFetchSize defaultRowFetchSize adaptiveFetch dontTrackOpenResources
    useServerPrepStmts cachePrepStmts prepStmtCacheSize prepStmtCacheSqlLimit cacheCallableStmts
    cacheResultSetMetadata cacheServerConfiguration useLocalSessionState useLocalTransactionState
    elideSetAutoCommits maintainTimeStats alwaysSendSetIsolation enableQueryTimeouts useConfigs
    rewriteBatchedStatements reWriteBatchedInserts useBulkStmts useBatchMultiSend usePipelineAuth
    allowMultiQueries useAffectedRows prepareThreshold preparedStatementCacheQueries
    preparedStatementCacheSizeMiB preferQueryMode binaryTransfer autosave stringtype protocolVersion
    assumeMinServerVersion useCompression compress maxAllowedPacket blobSendChunkSize useReadAheadInput
    useUnbufferedInput jdbcCompliantTruncation autoDeserialize allowUrlInLocalInfile autocommit`),
  // Reconnecting and sockets: a failed split is retried, and keep-alive is always on.
  ...words(`autoReconnect autoReconnectForPools maxReconnects initialTimeout failOverReadOnly
    secondsBeforeRetryMaster queriesBeforeRetryMaster loadBalanceHosts hostRecheckSeconds loginTimeout
    cancelSignalTimeout netTimeoutForStreamingResults interactiveClient tcpKeepAlive tcpNoDelay tcpRcvBuf
    tcpSndBuf receiveBufferSize sendBufferSize keepalives keepalives_idle keepalives_interval
    keepalives_count tcp_user_timeout load_balance_hosts sslcompression sslsni sslnegotiation`),
  // Hints for a client's own pool. Sluice behaves the same with a pooler and without.
  ...words(`pgbouncer supa connection_limit pool_timeout statement_cache_size readOnlyMode
    readOnlyPropagatesToServer`),
  // JDBC's metadata and logging. Sqoop too reads YEAR as a number, whatever yearIsDateType says.
  ...words(`nullCatalogMeansCurrent nullDatabaseMeansCurrent nullNamePatternMatchesAll useInformationSchema
    useOldAliasMetadataBehavior useMysqlMetadata noAccessToProcedureBodies generateSimpleParameterMetadata
    transformedBitIsBoolean yearIsDateType permitMysqlScheme disableMariaDbDriver connectionAttributes
    fallback_application_name logger loggerLevel loggerFile logLevel profileSQL logSlowQueries
    dumpQueriesOnException logServerErrorDetail logUnclosedConnections`),
]);

/** Parameters that are harmless at these values only. */
const HARMLESS_VALUES = new Map([
  ['createdatabaseifnotexist', ['false']],
  ['padcharswithspace', ['false']],
  ['maxrows', ['-1', '0']],
  ['gssencmode', ['disable', 'allow', 'prefer']],
]);

const SECRET_INSIDE = /(password\d?|passwd|pwd)\s*=|PRIVATE.KEY-----/i;

const FLAGS = {
  true: true,
  yes: true,
  on: true,
  1: true,
  '': true,
  false: false,
  no: false,
  off: false,
  0: false,
};

/** A driver's parameters, in any letter case. It notes which were asked for, so that none is ignored. */
export class Parameters {
  readonly #unused = new Map<string, [name: string, value: string]>();

  /** Of two with one name, the later wins. */
  constructor(entries: [string, string][]) {
    for (const entry of entries) this.#unused.set(entry[0].toLowerCase(), entry);
  }

  /** The value of the first of these synonyms that is present. */
  text(...names: string[]): string | undefined {
    const keys = names.map((name) => name.toLowerCase());
    const found = keys.map((key) => this.#unused.get(key)).find(Boolean);
    for (const key of keys) this.#unused.delete(key);
    return found?.[1];
  }

  /** `choices` are in lower case with hyphens. A Java class matches by its simple name. */
  choice<T>(choices: Record<string, T>, ...names: string[]): T | undefined {
    const value = this.text(...names);
    if (value === undefined) return undefined;
    const key = value.trim().toLowerCase().replaceAll('_', '-').replace(/^.*\./, '');
    if (Object.hasOwn(choices, key)) return choices[key];
    throw badValue(names[0], `one of ${Object.keys(choices).filter(Boolean).join(', ')}`);
  }

  flag(...names: string[]): boolean | undefined {
    return this.choice(FLAGS, ...names);
  }

  number(...names: string[]): number | undefined {
    const value = this.text(...names)?.trim();
    if (value !== undefined && !/^\d{1,9}$/.test(value)) throw badValue(names[0], 'a whole number');
    return value === undefined ? undefined : Number(value);
  }

  /** The name of the first parameter that nobody asked for, and that might change the result. */
  unknown(): string | undefined {
    const isHarmless = (key: string, value: string) =>
      HARMLESS.has(key) || HARMLESS_VALUES.get(key)?.includes(value.trim().toLowerCase());
    return [...this.#unused.values()].find(([name, value]) => !isHarmless(name.toLowerCase(), value))?.[0];
  }
}

export function unsupported(name: string): SluiceError {
  const advice = /(key|trust)store/i.test(name)
    ? 'Java key stores cannot be read. Export the certificates as PEM files (keytool -exportcert -rfc), and name them with sslrootcert, sslcert and sslkey.'
    : 'It might change the result, so it is not ignored. Check its spelling, or remove it.';
  const problem = `The connection parameter ${quoted(name, 60)} is not supported.`;
  return new SluiceError('UNSUPPORTED', problem, advice);
}

function badValue(name: string, expected: string): SluiceError {
  return new SluiceError('USAGE', `The connection parameter ${name} must be ${expected}.`);
}

/** Whether a parameter holds a secret: under its own name, or after a separator other than `&`. */
export function holdsSecret([name, value]: [string, string]): boolean {
  return /(password\d?|passwd|pwd|^pass)$/i.test(name) || SECRET_INSIDE.test(value);
}
