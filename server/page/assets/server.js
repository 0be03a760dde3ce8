// Talks to POST /query. Values go as parameters, and names through identifier().

export const identifier = (name) => `"${name.replaceAll('"', '""')}"`;

export class SQLError extends Error {
  constructor({ code, message, detail, hint, position }) {
    super([`${message} (${code})`, detail, hint].filter(Boolean).join('\n'));
    this.position = position;
  }
}

async function post(format, sql, params, signal) {
  // fetch refuses an address that is relative to one with a password in it.
  const address = `${location.origin}${location.pathname}query?format=${format}`;
  const request = { method: 'POST', headers: { 'Content-Type': 'application/json' }, body: JSON.stringify({ sql, params }), signal };
  const response = await fetch(address, request).catch(() => {
    throw new Error('The server cannot be reached.');
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  throw error ? new SQLError(error) : new Error(`The server answered ${response.status} ${response.statusText}.`);
}

/** Returns a query's rows, as objects. */
export async function query(signal, sql, ...params) {
  const { columns, rows, error } = await (await post('json', sql, params, signal)).json();
  signal.throwIfAborted();
  if (error) throw new SQLError(error);
  return rows.map((row) => Object.fromEntries(columns.map(({ name }, i) => [name, row[i]])));
}

/** Calls receive(event, json) for each part of an answer as it comes, so that no answer is too large or too long. */
export async function listen(signal, sql, receive) {
  const reader = (await post('events', sql, [], signal)).body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = '', event = 'row';
  for (let chunk; !(chunk = await reader.read()).done; ) {
    signal.throwIfAborted();
    const lines = (unfinished + chunk.value).split('\n');
    unfinished = lines.pop();
    for (const line of lines) {
      if (line === '') event = 'row';
      if (line.startsWith('event: ')) event = line.slice('event: '.length);
      if (!line.startsWith('data: ')) continue;
      const json = line.slice('data: '.length);
      if (event === 'error') throw new SQLError(JSON.parse(json));
      receive(event, json);
      if (event === 'complete') return;
    }
  }
  throw new Error('The connection closed before the answer was complete.');
}
