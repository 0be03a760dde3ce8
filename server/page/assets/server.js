// Talks to the server. All that the page shows comes from SQL, run as its user.

/** @typedef {{severity?: string, code: string, message: string, detail?: string, hint?: string, where?: string, position?: number}} Problem */

/** The server refused, or failed. */
export class ServerError extends Error {
  /** @param {Problem} problem */
  constructor({ code, message, detail, hint, where, position }) {
    super([`${where ? `${where}: ` : ''}${message} (${code})`, detail, hint].filter(Boolean).join('\n'));
    this.code = code;
    this.position = position;
  }
}

/** No answer came, so what was asked may or may not have been done. */
export class NoAnswer extends Error {}

export const NOT_LOGGED_IN = '28000';
const UPGRADE_REQUIRED = 426;

/** @param {Problem} problem */
function failure(problem) {
  if (problem.code === NOT_LOGGED_IN) dispatchEvent(new Event('loggedout'));
  return new ServerError(problem);
}

/** @returns {never} */
function cutOff() {
  throw new NoAnswer('The connection closed before the answer was complete.');
}

// fetch refuses an address that is relative to one with a password in it.
const base = location.origin + location.pathname;

/**
 * @param {string} path
 * @param {RequestInit} options
 * @param {string} name what pg_stat_activity calls the request, after "page"
 */
async function request(path, options, name = 'view') {
  const response = await fetch(base + path, { ...options, headers: { ...options.headers, 'X-Lacuna-Page': name } }).catch(() => {
    throw new NoAnswer('The server cannot be reached.');
  });
  if (response.ok || response.status === UPGRADE_REQUIRED) return response;
  /** @type {{error?: Problem}} */
  const { error } = await response.json().catch(() => ({}));
  throw error?.code ? failure(error) : new NoAnswer(`The server answered ${response.status} ${response.statusText}.`);
}

/**
 * Makes a request whose reply is JSON, or empty.
 * @template T
 * @param {string} path
 * @param {RequestInit} options
 * @returns {Promise<T>}
 */
export async function call(path, options = {}) {
  const body = await (await request(path, options)).text().catch(cutOff);
  options.signal?.throwIfAborted();
  return JSON.parse(body || 'null');
}

/** @type {(text: string, signal: AbortSignal | null) => RequestInit} */
const post = (text, signal) => ({ method: 'POST', headers: { 'Content-Type': 'application/json' }, body: JSON.stringify({ sql: text }), signal });

/**
 * Returns a query's rows, as objects.
 * @template T
 * @param {AbortSignal | null} signal
 * @param {import('./sql.js').SQL} statement
 * @returns {Promise<T[]>}
 */
export async function query(signal, statement) {
  /** @type {{columns: {name: string}[], rows: unknown[][], error?: Problem}} */
  const { columns, rows, error } = await call('query', post(statement.text, signal));
  if (error) throw failure(error);
  return rows.map((row) => /** @type {T} */ (Object.fromEntries(columns.map(({ name }, i) => [name, row[i]]))));
}

/**
 * Returns the row of a query that always has one.
 * @template T
 * @param {AbortSignal | null} signal
 * @param {import('./sql.js').SQL} statement
 * @returns {Promise<T>}
 */
export const queryRow = async (signal, statement) => /** @type {T} */ ((await query(signal, statement))[0]);

/**
 * A subscription goes over a WebSocket, since a browser makes only six requests to a server at once.
 * @param {string} text
 * @param {AbortSignal} signal
 * @returns {ReadableStream<string>}
 */
function subscribe(text, signal) {
  const socket = new WebSocket(`${base.replace(/^http/, 'ws')}query/socket`);
  socket.onopen = () => socket.send(text);
  return new ReadableStream({
    start(controller) {
      // An error that comes before any event is plain JSON.
      socket.onmessage = ({ data }) => controller.enqueue(data.startsWith('{') ? `event: error\ndata: ${JSON.stringify(JSON.parse(data).error)}\n` : data);
      socket.onclose = () => controller.close();
      signal.addEventListener('abort', () => {
        socket.onmessage = socket.onclose = null;
        socket.close();
        controller.error(signal.reason);
      });
    },
  });
}

/**
 * Runs the user's SQL, and returns its tag. Each part of the answer goes to receive as it comes, so that none is too large or too long.
 * @param {string} text
 * @param {string} name
 * @param {AbortSignal} signal
 * @param {(event: string, json: string) => void} receive gets "subscribed", "columns", "row" and "notice"
 * @returns {Promise<string>}
 */
export async function listen(text, name, signal, receive) {
  const response = await request('query?format=events', post(text, signal), name), subscribed = response.status === UPGRADE_REQUIRED;
  if (subscribed) receive('subscribed', '');
  const reader = (subscribed ? subscribe(text, signal) : response.body?.pipeThrough(new TextDecoderStream()))?.getReader() ?? cutOff();
  let unfinished = '', event = 'row';
  for (;;) {
    const lines = (unfinished + ((await reader.read().catch(cutOff)).value ?? cutOff())).split('\n');
    unfinished = lines.pop() ?? '';
    for (const line of lines) {
      if (line === '') event = 'row';
      if (line.startsWith('event: ')) event = line.slice('event: '.length);
      if (!line.startsWith('data: ')) continue;
      const json = line.slice('data: '.length);
      if (event === 'error') throw failure(JSON.parse(json));
      if (event === 'complete') return JSON.parse(json);
      receive(event, json);
    }
  }
}

/**
 * Says how a request that may have changed something failed.
 * @param {unknown} error
 */
export const failureOfChange = (error) =>
  (error instanceof NoAnswer ? new Error(`${error.message} The outcome is unknown: check it before you try again.`) : error);
