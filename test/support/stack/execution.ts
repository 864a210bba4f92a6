import { ExecutionAbortedError, ExecutionTimeoutError, StateMachine } from 'aws-local-stepfunctions';

const MAX_PAYLOAD_BYTES = 262_144;
const MAX_HISTORY_EVENTS = 25_000;
const RETRY_PAUSE_MS = 50;
const TURN_PAUSE_MS = 500;
const INVOKE = 'arn:aws:states:::lambda:invoke';

// The library needs it, and Node 20 lacks it.
Promise.withResolvers ??= function withResolvers() {
  const resolvers = {};
  resolvers.promise = new Promise((resolve, reject) => Object.assign(resolvers, { resolve, reject }));
  return resolvers;
};

/** One execution of a deployed state machine, held to the limits that the library does not know. */
export class Execution {
  status = 'RUNNING';
  /** How many events its history would have. */
  events = 2;
  /** Every state's input and output, as JSON. */
  payloads = new Set();
  startDate = new Date();
  #broken;
  #abort;

  /** `invoke(functionArn, event)` runs a Task. */
  constructor(machine, name, input, invoke) {
    this.name = name;
    this.input = input;
    this.stateMachineArn = machine.arn;
    this.executionArn = `${machine.arn.replace(':stateMachine:', ':execution:')}:${name}`;
    const definition = JSON.parse(machine.DefinitionString);
    const tasks = tasksIn(definition);
    const handlerOf = (arn) => async (event) => {
      // The library goes on through a Map's queue after the execution has ended.
      if (this.status !== 'RUNNING') throw new Error('The execution has ended.');
      this.#record(3, event);
      const result =
        arn === INVOKE
          ? { Payload: await invoke(event.FunctionName, event.Payload) }
          : await invoke(arn, event);
      this.#record(0, result);
      return result;
    };
    const { result, abort, eventLogs } = new StateMachine(definition).run(input, {
      context: { Execution: { Id: this.executionArn, Name: name, Input: input } },
      overrides: {
        taskResourceLocalHandlers: Object.fromEntries(tasks.map(([state, arn]) => [state, handlerOf(arn)])),
        waitTimeOverrides: { 'Wait for a turn': TURN_PAUSE_MS },
        retryIntervalOverrides: Object.fromEntries(tasks.map(([state]) => [state, RETRY_PAUSE_MS])),
      },
    });
    this.#abort = abort;
    /** Resolves with this execution once it has ended, however it ended. */
    this.ended = this.#finish(result, this.#count(eventLogs));
  }

  stop() {
    this.#abort();
  }

  async #finish(result, counted) {
    const ending = await result.then(
      (output) => ({ status: 'SUCCEEDED', output }),
      (error) => {
        if (error instanceof ExecutionTimeoutError) return { status: 'TIMED_OUT' };
        if (error instanceof ExecutionAbortedError) return { status: 'ABORTED' };
        return { status: 'FAILED', error: error.cause.name, cause: error.cause.message };
      },
    );
    Object.assign(this, this.#broken ?? ending, { stopDate: new Date() });
    await counted;
    return this;
  }

  async #count(eventLogs) {
    for await (const { type, state } of eventLogs) {
      // A Map or Parallel also has an event for its start and one for its end.
      if (type === 'StateEntered')
        this.#record(['Map', 'Parallel'].includes(state.type) ? 3 : 1, state.input);
      if (type === 'StateExited') this.#record(1, state.output);
      if (type.startsWith('MapIteration')) this.#record(1, null);
    }
  }

  #record(events, payload) {
    const json = JSON.stringify(payload ?? null);
    this.payloads.add(json);
    this.events += events;
    if (Buffer.byteLength(json) > MAX_PAYLOAD_BYTES) this.#break('States.DataLimitExceeded');
    if (this.events > MAX_HISTORY_EVENTS) this.#break('States.Runtime');
  }

  /** No Catch sees these. */
  #break(error) {
    this.#broken ??= { status: 'FAILED', error, cause: 'The execution went over a quota.' };
    this.#abort?.();
  }
}

function tasksIn({ States }) {
  return Object.entries(States).flatMap(([name, state]) => {
    if (state.Type === 'Task') return [[name, state.Resource]];
    return (state.Branches ?? (state.ItemProcessor ? [state.ItemProcessor] : [])).flatMap(tasksIn);
  });
}
