import { openCatalog } from '../../../core/catalog/registry.ts';
import { abortRun, commitRun, readDataset, settleDataset } from '../../../core/dataset/index.ts';
import { openStore } from '../../../core/store/registry.ts';

export const LAYOUT = {
  format: { name: 'parquet', codec: 'snappy' },
  fields: [{ name: 'id', type: { kind: 'int32' } }],
  partitions: [],
};
const STORAGE = {
  inputFormat: 'in',
  outputFormat: 'out',
  serde: 'serde',
  serdeParameters: {},
  tableParameters: {},
};

const getTopDirectory = (key) => key.split('/')[0];
let lakes = 0;

/** A warehouse of datasets that are partitioned by `p`, and the runs that write to them. */
export class Lake {
  database = `lake${++lakes}`;

  constructor(root) {
    this.root = root;
  }

  location(dataset = 'a') {
    return `${this.root}/${dataset}`;
  }

  store(dataset) {
    return openStore(this.location(dataset));
  }

  /** Plans on the dataset as it is now, and stages one file for each of `partitions`. */
  async propose(run, { dataset = 'a', partitions = [run], overwrite = false, ...rest } = {}) {
    const location = this.location(dataset);
    const [state, store] = [await settleDataset(location), await this.store(dataset)];
    const add = await Promise.all(
      partitions.map(async (partition) => {
        const upload = await store.stage(`p=${partition}/part-${run}`, run);
        await upload.write(Buffer.from(run));
        return { ...(await upload.finish()), rows: 1 };
      }),
    );
    const remove = overwrite ? state.files.map(({ key, etag }) => ({ key, etag })) : [];
    const table = {
      warehouse: this.root,
      table: {
        database: this.database,
        name: dataset,
        location,
        columns: [{ name: `from_${run}`, type: 'int' }],
        partitionColumns: [{ name: 'p', type: 'string' }],
        storage: STORAGE,
      },
      addPartitions: add.map(({ key }) => getTopDirectory(key)),
      dropPartitions: remove.map(({ key }) => getTopDirectory(key)),
    };
    const claims = overwrite ? [''] : [];
    const lastWinsNotes = { last: run };
    return {
      location,
      run,
      base: state.number,
      layout: LAYOUT,
      add,
      remove,
      claims,
      notes: {},
      lastWinsNotes,
      table,
      ...rest,
    };
  }

  async commit(proposals, options) {
    return commitRun(await this.#decision(proposals), proposals, options);
  }

  async abort(proposals) {
    const [{ run }] = proposals;
    return abortRun(
      await this.#decision(proposals),
      run,
      proposals.map(({ location }) => location),
    );
  }

  async write(run, options) {
    await this.commit([await this.propose(run, options)]);
  }

  settle(dataset) {
    return settleDataset(this.location(dataset));
  }

  async read(dataset) {
    return (await readDataset(this.location(dataset))).files.map(({ key }) => key);
  }

  /** What a reader that knows nothing of the log finds. */
  async seen(dataset = 'a') {
    const keys = (await (await this.store(dataset)).list('', '_sluice/')).map(({ key }) => key);
    const catalog = await openCatalog(this.root);
    const name = { database: this.database, name: dataset };
    return {
      files: keys.filter((key) => key !== '_SUCCESS'),
      marked: keys.includes('_SUCCESS'),
      partitions: (await catalog.listPartitions(name)).map(({ values }) => values[0]).sort(),
      column: (await catalog.getTable(name))?.columns[0].name,
    };
  }

  async #decision([{ run, location }]) {
    return { store: await openStore(`${this.root}/home`), key: `${run}-${location.at(-1)}` };
  }
}

/** What `seen` gives for a finished dataset with these files, whose last commit was `run`'s. */
export function finished(files, run) {
  const partitions = [...new Set(files.map((key) => getTopDirectory(key).slice(2)))].sort();
  return { files: files.toSorted(), marked: run !== undefined, partitions, column: run && `from_${run}` };
}
