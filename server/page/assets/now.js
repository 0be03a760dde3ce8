// The first screen: what needs attention at present, across all streams.

import { link } from './address.js';
import { channelName, declarations, READERS } from './catalog.js';
import { badge, byId, element, fill, quiet, table } from './dom.js';
import { count, counted, keyName } from './format.js';
import { items, members, parse, write } from './json.js';
import { List, nothing, Panel } from './panel.js';
import { describeValues } from './results.js';
import { query, queryRow } from './server.js';
import { isLoggedIn } from './session.js';
import { millis, sql } from './sql.js';
import { duration, SECOND, toTheSecond } from './time.js';
import { Reasons } from './why.js';

const REFRESH_EVERY = 10 * SECOND;
// On a large or busy server, refreshing takes at most one part in so many of the time.
const REFRESH_SHARE = 10;
const STREAMS_A_PAGE = 20;

const totals = new Panel('totals'), alerts = new List('alerts', 10), silent = new List('silent', 10), streams = new List('streams', STREAMS_A_PAGE);
let timer = 0;

/**
 * @import { Declaration } from './catalog.js'
 * @import { Child } from './dom.js'
 * @import { Page } from './panel.js'
 * @import { SQL } from './sql.js'
 */

export async function showNow() {
  clearTimeout(timer);
  const started = performance.now(), declared = declarations(null);
  /** @type {PromiseWithResolvers<Map<string, number>>} */
  const { promise: silence, resolve, reject } = Promise.withResolvers();
  await Promise.all([
    totals.load('', async (signal) => showTotals(signal, ...await Promise.all([countAlerts(signal), silence, declared]))),
    alerts.show('', '', async (signal, limit) => listAlerts(signal, limit, await declared)),
    silent.show('', '', async (signal, limit) => {
      const rows = readSilent(limit);
      rows.then(([row]) => resolve(new Map(Object.entries(row?.counts ?? {}))), reject);
      return listSilent(signal, ...await Promise.all([rows, declared]));
    }),
    streams.show('', '', async (signal, limit) => listStreams(signal, limit, await silence)),
  ]);
  clearTimeout(timer);
  timer = setTimeout(refresh, Math.max(REFRESH_EVERY, REFRESH_SHARE * (performance.now() - started)));
}

function refresh() {
  if (isLoggedIn() && !document.hidden && !byId('now').hidden) void showNow();
}

document.addEventListener('visibilitychange', refresh);

/** @typedef {{firing: number, possible: number, pending: number, failed: number, rules: number, now: number}} AlertCounts */

/** @type {(signal: AbortSignal) => Promise<AlertCounts>} */
const countAlerts = (signal) => queryRow(signal, sql`
  SELECT count(*) FILTER (WHERE state = 'firing') AS firing, count(*) FILTER (WHERE state = 'possible') AS possible,
    count(*) FILTER (WHERE state = 'pending') AS pending, count(*) FILTER (WHERE state = 'failed') AS failed,
    (SELECT count(*) FROM lacuna.alert_rules) AS rules, ${millis(sql`now()`)} AS now
  FROM lacuna.alerts`);

/** @type {(signal: AbortSignal, alerts: AlertCounts, silence: Map<string, number>, declared: Declaration[]) => void} */
function showTotals(signal, { firing, possible, pending, failed, rules, now }, silence, declared) {
  signal.throwIfAborted();
  /** @type {(state: string, n: number, meaning: string) => HTMLElement} */
  const tile = (state, n, meaning) => element('li', { className: `tile ${n > 0 ? state : ''}` }, element('b', {}, count(n)), ` ${state}`, quiet(meaning));
  const channels = declared.reduce((sum, stream) => sum + stream.channels, 0);
  fill(byId('tiles'),
    tile('firing', firing, rules === 0 ? 'no alert is declared' : 'alerts that are certain'),
    tile('possible', possible, 'alerts that depend on missing readings'),
    tile('silent', [...silence.values()].reduce((sum, n) => sum + n, 0), `of ${counted(channels, 'channel')}`),
    failed > 0 && tile('failed', failed, 'the query of an alert fails'),
    pending > 0 && tile('pending', pending, 'not yet for long enough'));
  byId('as-of').textContent = `As of ${toTheSecond(now)}`;
}

/** @type {(since: number, now: number) => Child[]} */
const forHowLong = (since, now) => [duration(Math.floor((now - since) / SECOND) * SECOND), ' ', quiet(`since ${toTheSecond(since)}`)];

/**
 * @typedef {{alert: string, labels: string, state: string, since: number, now: number, last_row: string | null, message: string | null,
 *   definition: string | null, reads: string[] | null, total: number}} Instance
 */

/** @type {(signal: AbortSignal, limit: SQL, declared: Declaration[]) => Promise<Page>} */
async function listAlerts(signal, limit, declared) {
  /** @type {Instance[]} */
  const rows = await query(signal, sql`WITH ${READERS}
    SELECT alert, a.labels::text AS labels, state, ${millis(sql`since`)} AS since, ${millis(sql`now()`)} AS now,
      last_row::text AS last_row, message, definition, reads, total
    FROM (
      SELECT *, count(*) OVER () AS total, array_position(ARRAY['failed', 'firing', 'possible', 'pending'], state) AS urgency
      FROM lacuna.alerts ORDER BY urgency, since DESC, alert, labels ${limit}
    ) a LEFT JOIN lacuna.alert_rules USING (alert) LEFT JOIN (SELECT reader AS alert, array_agg(relation) AS reads FROM readers GROUP BY 1) r USING (alert)
    ORDER BY urgency, a.since DESC, alert, a.labels`);
  if (!rows[0]) return nothing('No alert is firing or possible.');
  /** @type {Map<string, Reasons>} */
  const byAlert = new Map();
  const cells = await Promise.all(rows.map((row) => {
    const read = declared.filter(({ name }) => row.reads?.includes(name)), reasons = byAlert.get(row.alert) ?? new Reasons(row.definition ?? '', row.now, read);
    byAlert.set(row.alert, reasons);
    return alertCells(signal, row, read, reasons);
  }));
  signal.throwIfAborted();
  return { total: rows[0].total, content: table(['State', 'Alert', 'For', 'Evidence'], cells) };
}

/** @type {(signal: AbortSignal, instance: Instance, read: Declaration[], reasons: Reasons) => Promise<(Child | Child[])[]>} */
async function alertCells(signal, { alert, labels, state, since, now, last_row: lastRow, message }, read, reasons) {
  const identity = members(parse(labels)), { value_bounds: bounds, channel_stats: stats, ...values } = members(parse(lastRow ?? 'null'));
  const stream = read.find(({ key }) => key.every((name) => Object.hasOwn(values, name)));
  const channel = stream && write(Object.fromEntries(stream.key.map((name) => [name, values[name]])));
  const name = [element('b', {}, alert), ' ', keyName(identity)], target = stream ?? read[0];
  const blamed = items(stats).slice(0, 1).map((each) => reasons.explain(signal, members(each), members(bounds), false));
  return [
    badge(state),
    target ? element('a', { href: link({ stream: target.name, channel }) }, name) : name,
    forHowLong(since, now),
    state === 'failed' ? message : [
      element('div', {}, describeValues(Object.entries(values).filter(([column]) => !(column in identity)), members(bounds))),
      ...(await Promise.all(blamed)).map((reason) => element('div', { className: 'why' }, reason)),
      items(stats).length > 1 && quiet('It depends on other channels too.'),
    ],
  ];
}

/** @typedef {{stream: string, channel: string, since: number, heard: boolean, now: number, total: number, counts: Record<string, number>}} Silent */

/**
 * Returns a page of the silent channels. Each row also has the counts of all by stream, which saves a second pass
 * over the channels. An empty page is one row with just those.
 * @type {(limit: SQL) => Promise<Silent[]>}
 */
const readSilent = (limit) => query(null, sql`
  WITH silent AS MATERIALIZED (SELECT * FROM lacuna.silent_channels), counts AS (SELECT stream, count(*) AS n FROM silent GROUP BY stream)
  SELECT stream, channel::text AS channel, ${millis(sql`since`)} AS since, last_ts IS NOT NULL AS heard, ${millis(sql`now()`)} AS now, total, counts
  FROM (SELECT sum(n) AS total, jsonb_object_agg(stream, n) AS counts FROM counts) whole
    LEFT JOIN (SELECT * FROM silent ORDER BY since DESC, stream, channel ${limit}) s ON true
  ORDER BY s.since DESC, stream, s.channel`);

/** @type {(signal: AbortSignal, rows: Silent[], known: Declaration[]) => Page} */
function listSilent(signal, rows, known) {
  signal.throwIfAborted();
  if (!rows[0]?.stream) return nothing('No reading is overdue.');
  return {
    total: rows[0].total,
    content: table(['Channel', 'Stream', 'Silent for'], rows.map(({ stream, channel, since, heard, now }) => [
      element('a', { href: link({ stream, channel }) }, channelName(known.find(({ name }) => name === stream) ?? { name: stream, key: [] }, channel)),
      stream,
      [...forHowLong(since, now), !heard && quiet(' · never heard from')],
    ])),
  };
}

/** @type {(signal: AbortSignal, limit: SQL, silence: Map<string, number>) => Promise<Page>} */
async function listStreams(signal, limit, silence) {
  /** @type {{stream: string, channels: number, readings: number | null, silent: number, total: number}[]} */
  const rows = await query(signal, sql`
    SELECT stream, channels, readings, coalesce((${JSON.stringify(Object.fromEntries(silence))}::jsonb ->> stream)::int8, 0) AS silent, count(*) OVER () AS total
    FROM lacuna.streams ORDER BY silent DESC, stream ${limit}`);
  if (!rows[0]) return nothing('There are no streams yet. Drop a file on this page, or run CREATE STREAM under Query.');
  return {
    total: rows[0].total,
    content: table(['Stream', 'Channels', 'Silent', 'Readings'], rows.map(({ stream, channels, readings, silent }) => [
      element('a', { href: link({ stream }) }, stream),
      count(channels),
      silent > 0 ? element('a', { href: link({ stream, show: 'silent' }), className: 'warning' }, count(silent)) : '0',
      readings === null ? 'unknown' : count(readings),
    ])),
  };
}
