// What happened on a channel: the states of its alerts, and the episodes in which a measure was past a level.

import { change, setting } from './address.js';
import { READERS } from './catalog.js';
import { badge, byId, element, fill, find, table } from './dom.js';
import { between, count, keyName } from './format.js';
import { members, parse, text } from './json.js';
import { query } from './server.js';
import { during, instant, millis, SQL, sql } from './sql.js';
import { exactDuration, moment } from './time.js';

/**
 * @import { Scene } from './stream.js'
 * @typedef {import('./plot.js').Mark & {name: string, state: string, cells: string[]}} Event Its cells are its start, end, length and peak.
 * @typedef {{operator: string, level: string}} Condition
 */

const MOST = 500;
const NUMBER = '[-+]?(?:\\d+\\.?\\d*|\\.\\d+)(?:[eE][-+]?\\d+)?';
const NONE = 'none';

const operatorField = find('#operator', HTMLSelectElement), levelField = find('#level', HTMLInputElement);

/**
 * Returns the events in the window, the level of the episodes, and a function that lists them.
 * @type {(signal: AbortSignal, scene: Scene, channel: string, measure: string | undefined) =>
 *   Promise<{events: Event[], level: number | undefined, show: () => void}>}
 */
export async function readEvents(signal, scene, channel, measure) {
  /** @type {{alert: string, definition: string}[]} */
  const rules = await query(signal, sql`WITH ${READERS}
    SELECT alert, definition FROM lacuna.alert_rules WHERE alert IN (SELECT reader FROM readers WHERE relation = ${scene.stream.name}) ORDER BY alert`);
  const condition = measure === undefined ? null : conditionOf(scene.stream.column(measure).text, rules);
  const [alerts, episodes] = await Promise.all([
    rules.length > 0 ? readAlerts(signal, scene, channel, rules.map(({ alert }) => alert)) : [],
    condition && measure !== undefined ? readEpisodes(signal, scene, channel, measure, condition) : [],
  ]);
  const events = [...alerts.slice(0, MOST), ...episodes.slice(0, MOST)];
  const show = () => {
    byId('episodes').hidden = measure === undefined;
    byId('episodes-measure').textContent = measure ?? '';
    operatorField.value = condition?.operator ?? operatorField.value;
    levelField.value = condition?.level ?? '';
    const cut = alerts.length > MOST || episodes.length > MOST;
    byId('events').hidden = events.length === 0 && !condition;
    byId('events-count').textContent = `Alerts and episodes (${count(events.length)}${cut ? ', the latest only: zoom in for the rest' : ''})`;
    fill(byId('events-list'), events.length === 0 ? element('p', { className: 'empty' }, 'There are none in this time.') : table(
      ['What', 'Start', 'End', 'Length', 'Peak'],
      events.toSorted((a, b) => b.from - a.from).map(({ name, state, cells }) => [[name, ' ', badge(state)], ...cells])));
  };
  return { events, level: condition ? Number(condition.level) : undefined, show };
}

/**
 * Returns the condition that the user chose, or else the one in an alert on the measure.
 * @type {(column: string, rules: {definition: string}[]) => Condition | null}
 */
function conditionOf(column, rules) {
  const chosen = setting('episodes'), name = column.replace(/[^\w]/g, '\\$&');
  const texts = chosen === null ? rules.map(({ definition }) => definition) : [`${column} ${chosen}`];
  const pattern = new RegExp(`(?:^|(?:HAVING|WHERE|AND) (?:(?:min|max|avg)\\()?)${name}\\)? ([<>]=?) ?(${NUMBER})(?: [A-Z]|$)`);
  const [, operator, level] = texts.map((each) => pattern.exec(each)).find(Boolean) ?? [];
  return operator && level ? { operator, level } : null;
}

/**
 * An instance is the channel's if its labels and the key agree, also where the query gave the key's columns other names.
 * @type {(signal: AbortSignal, scene: Scene, channel: string, alerts: string[]) => Promise<Event[]>}
 */
async function readAlerts(signal, { stream, window, now }, channel, alerts) {
  const values = members(parse(channel)), key = sql`${JSON.stringify(Object.fromEntries(stream.key.map((name) => [name, text(values[name])])))}::jsonb`;
  /** @type {{alert: string, labels: string, state: string, from: number, to: number | null}[]} */
  const rows = await query(signal, sql`
    SELECT alert, labels::text AS labels, state, ${millis(sql`at`)} AS from, ${millis(sql`until`)} AS to FROM (
      SELECT id, alert, labels, state, at, lead(at) OVER (PARTITION BY alert, labels ORDER BY id) AS until FROM lacuna.alert_history
      WHERE ${JSON.stringify(alerts)}::jsonb ? alert AND (labels @> ${key} OR labels <> '{}' AND (${key} @> labels
        OR NOT labels ?| ARRAY(SELECT jsonb_object_keys(${key})) AND jsonb_path_query_array(labels, '$.*') @> jsonb_path_query_array(${key}, '$.*')))
    ) changes WHERE state IN ('firing', 'possible') AND at < ${instant(window.to)} AND coalesce(until, now()) >= ${instant(window.from)}
    ORDER BY id DESC LIMIT ${MOST + 1}`);
  return rows.map(({ alert, labels, state, from, to }) => ({
    name: `Alert ${[alert, keyName(members(parse(labels)))].filter(Boolean).join(', ')}`,
    state, from, to: to ?? Math.max(now, from), lane: 0, color: `${state}-mark`,
    cells: [moment(from), to === null ? 'still open' : moment(to), exactDuration((to ?? Math.max(now, from)) - from), ''],
  }));
}

/** @type {(signal: AbortSignal, scene: Scene, channel: string, measure: string, condition: Condition) => Promise<Event[]>} */
async function readEpisodes(signal, { stream, window, now }, channel, measure, { operator, level }) {
  if (window.from >= now) return [];
  const value = stream.column(measure), sign = operator.startsWith('>') ? sql`` : sql`-`;
  /** @type {(column: SQL, wrap: (bound: SQL) => SQL) => SQL} */
  const bounds = (column, wrap) => sql`ARRAY[${wrap(sql`lower_bound(${column})`)}, ${wrap(sql`upper_bound(${column})`)}]`;
  // With answer_class in the order, LIMIT cuts the labelled rows. It would otherwise repeat a row that stands for many.
  /** @type {{times: [number, number], ends: [number, number], lengths: [number, number], peaks: [string | null, string | null], answer_class: string}[]} */
  const rows = await query(signal, sql`
    SELECT ${bounds(sql`e.started`, (time) => stream.millis(time))} AS times, ${bounds(sql`e.ended`, (time) => stream.millis(time))} AS ends,
      ${bounds(sql`e.duration`, millis)} AS lengths, ${bounds(sql`${sign}e.peak`, (peak) => sql`${peak}::text`)} AS peaks
    FROM episodes(${stream.relation}, ${value} ${new SQL(operator)} ${level}::numeric, ${sign}${value}) e WHERE ${stream.is(channel)}
    ${during({ from: window.from, to: Math.min(window.to, Math.ceil(now)) })} ORDER BY 1 DESC, answer_class LIMIT ${MOST + 1}`);
  /** @type {(bounds: [number, number], word: (n: number) => string) => string} */
  const range = ([low, high], word) => (word(low) === word(high) ? word(low) : `between ${word(low)} and ${word(high)}`);
  return rows.map(({ times, ends, lengths, peaks, answer_class: state }) => ({
    name: `Episode of ${measure} ${operator} ${level}`,
    state, from: times[0], to: ends[1], lane: 1, color: state === 'certain' ? 'episode' : 'possible-episode',
    cells: [range(times, moment), range(ends, moment), range([Math.floor(lengths[0]), Math.ceil(lengths[1])], exactDuration), between(...peaks)],
  }));
}

levelField.pattern = NUMBER.replaceAll('[-+]', '[\\-+]');
byId('episodes').onsubmit = (event) => {
  event.preventDefault();
  change({ episodes: levelField.value ? `${operatorField.value} ${levelField.value}` : NONE });
};
