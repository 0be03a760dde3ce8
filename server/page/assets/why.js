// Finds the gap that makes a row a candidate. channel_stats gives only the first missing slot that the
// row depends on, and under an aggregate that is simply the window's first. So the query's plan is
// read, and the gap is the one that reaches furthest for min and max, and the longest for the rest.

import { link } from './address.js';
import { GAP, Stream } from './catalog.js';
import { element, messageOf } from './dom.js';
import { missingCount, short } from './format.js';
import { Digits, items, members, text, write } from './json.js';
import { query, queryRow } from './server.js';
import { during, instant, millis, SQL, sql } from './sql.js';
import { around, moment, rangeText, rezone, spanText } from './time.js';

/**
 * @import { Declaration, Gap } from './catalog.js'
 * @import { Child } from './dom.js'
 * @import { JsonObject } from './json.js'
 * @typedef {{Calls?: string, Condition?: string, Output?: string, Window?: string, Plans?: PlanNode[]}} PlanNode
 * @typedef {{calls: string, conditions: string, outputs: string, end: number}} Plan
 * @typedef {{measure: string, up: boolean, level: string | undefined}} Extreme
 */

/** @type {(node: PlanNode) => PlanNode[]} */
const flatten = (node) => [node, ...(node.Plans ?? []).flatMap(flatten)];

/** Explains the rows of one query. */
export class Reasons {
  #query;
  #ranAt;
  #streams;
  /** @type {Promise<Plan> | undefined} */
  #plan;
  /** @type {Map<string, Promise<Stream>>} */
  #described = new Map();

  /**
   * @param {string} query
   * @param {number | null} ranAt null if it is still running
   * @param {Declaration[]} streams those that it may read
   */
  constructor(query, ranAt, streams) {
    this.#query = query.replace(/^\s*subscribe\b/i, '').replace(/[\s;]*$/, '');
    this.#ranAt = ranAt;
    this.#streams = streams;
  }

  /** @returns {Promise<Plan>} */
  async #readPlan() {
    // EXPLAIN covers one statement, and any after it would run a second time.
    /** @type {{'QUERY PLAN': {Plan: PlanNode}[]}[]} */
    const rows = this.#query.includes(';') ? [] : await query(null, sql`EXPLAIN (FORMAT JSON) ${new SQL(this.#query)}`).catch(() => []);
    const nodes = flatten(rows[0]?.['QUERY PLAN'][0]?.Plan ?? {});
    /** @param {'Calls' | 'Condition' | 'Output'} field */
    const all = (field) => nodes.flatMap((node) => node[field] ?? []).join(', ');
    const [, time, ago] = /(?:ending|to) (?:'([^']+)'|\(now\(\) - '([^']+)'\))$/.exec(nodes.find((node) => node.Window)?.Window ?? '') ?? [];
    const stated = time ? sql`${time}::timestamptz` : ago && sql`now() - ${ago}::interval`;
    /** @type {{end: number}} */
    const { end } = stated ? await queryRow(null, sql`SELECT ${millis(stated)} AS end`) : { end: this.#ranAt ?? Infinity };
    return { calls: all('Calls'), conditions: all('Condition'), outputs: all('Output'), end };
  }

  /**
   * Says which of a channel's gaps a row turns on. It never fails.
   * @param {AbortSignal | null} signal
   * @param {JsonObject} stats the channel's element of channel_stats
   * @param {JsonObject} bounds the row's value_bounds
   * @param {boolean} timed whether the row is about a part of the window, such as an hour
   * @returns {Promise<Child[]>}
   */
  explain(signal, stats, bounds, timed) {
    return this.#explain(signal, stats, bounds, timed).catch((error) => [`Its gaps could not be read: ${messageOf(error)}`]);
  }

  /** @type {Reasons['explain']} */
  async #explain(signal, stats, bounds, timed) {
    if (stats.unavailable) return [`It cannot be read: ${text(stats.unavailable)}.`];
    if (typeof stats.first_missing !== 'string') return ['No reading is missing, but those that came leave the value open.'];
    // channel_stats leaves out the schema.
    const [declared, namesake] = this.#streams.filter(({ name }) => name === stats.stream || name.endsWith(`.${text(stats.stream)}`));
    if (!declared || namesake) return [`Its first missing reading is at ${rezone(stats.first_missing)}.`];
    this.#plan ??= this.#readPlan();
    const described = this.#described.get(declared.name) ?? Stream.read(null, declared);
    this.#described.set(declared.name, described);
    const [plan, stream] = await Promise.all([this.#plan, described]), channel = write(stats.channel);
    /** @type {{first: number | string}} */
    const { first } = stream.isLocal || stats.first_missing.endsWith('infinity')
      ? await queryRow(signal, sql`SELECT ${stream.millis(sql`${stats.first_missing}::timestamp`)} AS first`) : { first: Date.parse(stats.first_missing) };
    if (stats.unwatched || typeof first !== 'number') {
      return [`Nothing watched it${typeof first === 'number' ? ` from ${moment(first)}` : ''} until it first reported, if it ever has.`];
    }

    const window = { from: Math.floor(first), to: Math.max(Number.isFinite(plan.end) ? plan.end : Date.now(), first) + 1 }, extreme = extremeOf(plan, stream, stats, bounds);
    const reach = extreme && (extreme.level !== undefined || !timed) ? await findReach(signal, stream, channel, window, extreme) : null;
    const longest = !reach && plan.calls !== '' && !timed, at = reach?.at ?? first;
    const gaps = sql`SELECT ${GAP} FROM lacuna.gaps WHERE stream = ${stream.name} AND channel = ${channel}`;
    /** @type {Gap[]} */
    const [found] = await query(signal, sql`${gaps} AND last_ts >= ${instant(Math.floor(at))} AND first_ts <= ${instant(longest ? window.to : Math.floor(at + slack(stats)) + 1)}
      ORDER BY ${longest ? sql`least(last_ts, ${instant(window.to)}) - greatest(first_ts, ${instant(window.from)}) DESC, ` : sql``} first_ts LIMIT 1`);
    // The last slots of a silence are listed apart, as not yet overdue.
    /** @type {Gap[]} */
    const [gap = found] = found?.reason === 'pending' ? await query(signal, sql`${gaps} AND reason = 'silence' ORDER BY first_ts DESC LIMIT 1`) : [];
    const { from, to } = gap ?? { from: at, to: at }, range = rangeText(around({ from, to }));
    const place = element('a', { href: link({ stream: stream.name, channel, range, measure: extreme?.measure }) }, spanText({ from, to }));
    const what = gap ? ` (${missingCount(gap.missing)}${gap.reason === 'silence' ? ', and nothing since' : ''})` : ' (a reading with no known value)';
    if (reach) return [`${extreme?.measure} could have been ${reach.words} in the gap of `, place, what];
    return [longest ? 'Its longest gap is ' : 'It depends first on the gap of ', place, what];
  }
}

/**
 * Off the grid, a slot may lie up to half a period before its nominal time.
 * @param {JsonObject} stats
 */
const slack = (stats) => (stats.period instanceof Digits ? Number(stats.period.text) * 500 : 0);

/**
 * Finds the min or max of a measure that a row turns on, and the level that matters: the row's own bound, or else the one in its condition.
 * @type {(plan: Plan, stream: Stream, stats: JsonObject, bounds: JsonObject) => Extreme | undefined}
 */
function extremeOf({ calls, conditions, outputs }, stream, stats, bounds) {
  const extremes = stream.measures.filter((name) => name in members(stats.measures)).flatMap((measure) =>
    ['max', 'min'].filter((call) => calls.includes(`${call}(${stream.column(measure).text})`)).map((call) => {
      const alone = calls.split(`${call}(`).length === 2, up = call === 'max';
      const column = new RegExp(`\\b${call} AS (\\w+)`).exec(outputs)?.[1] ?? call, bound = items(bounds[column])[up ? 1 : 0];
      const threshold = new RegExp(`\\b${call} [<>]=? '?(-?[\\d.]+)`).exec(conditions)?.[1];
      const level = bound instanceof Digits ? bound.text : threshold;
      return { measure, up, level: alone ? level : undefined, inCondition: new RegExp(`\\b${call}\\b`).test(conditions) };
    }));
  return extremes.find(({ inCondition }) => inCondition) ?? (conditions.match(/\b(avg|sum|count)\b/) ? undefined : extremes[0]);
}

/**
 * Finds the first missing slot that can reach a level, or with none the furthest that any can. It returns null if nothing bounds them.
 * @type {(signal: AbortSignal | null, stream: Stream, channel: string, window: import('./time.js').Span, extreme: Extreme) =>
 *   Promise<{at: number, words: string} | null>}
 */
async function findReach(signal, stream, channel, window, { measure, up, level }) {
  const value = stream.column(measure), missing = sql`FROM ${stream.relation} WHERE ${stream.is(channel)} AND is_missing(${value})`;
  /** @type {{furthest: string | null}} */
  const { furthest } = await queryRow(signal, sql`SELECT ${up ? sql`upper_bound(max(${value}))` : sql`lower_bound(min(${value}))`}::text AS furthest ${missing} ${during(window)}`);
  if (furthest === null || !Number.isFinite(Number(furthest))) return null;
  const target = level !== undefined && (up ? Number(level) < Number(furthest) : Number(level) > Number(furthest)) ? level : furthest;
  /** @type {{at: number | null}} */
  const { at } = await queryRow(signal, sql`
    SELECT ${stream.millis(sql`lower_bound(min(${stream.time}))`)} AS at
    ${missing} AND ${value} ${up ? sql`>=` : sql`<=`} ${target}::numeric ${during(window)}`);
  if (typeof at !== 'number') return null;
  return { at, words: up ? `as high as ${short(target, Math.ceil)}` : `as low as ${short(target, Math.floor)}` };
}
