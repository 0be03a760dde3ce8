// A table of results, in which the rows of a history query are set apart by their class.

import { NUMBER_TYPE } from './catalog.js';
import { element, fill, focus, quiet } from './dom.js';
import { between, count, dotted, keyName, percent, short } from './format.js';
import { Digits, items, members, numberOf, text } from './json.js';
import { exactDuration, rezone, SECOND } from './time.js';

/**
 * @import { Answer, Row } from './answer.js'
 * @import { Child } from './dom.js'
 * @import { Json, JsonObject } from './json.js'
 * @import { Reasons } from './why.js'
 */

const SHOWN_CHANNELS = 2;
// Finding a row's gap takes queries, so the later rows wait to be asked.
const EXPLAINED_ROWS = 3;
const MEANINGS = new Map([
  ['certain', 'true whatever the missing readings were'],
  ['candidate', 'depends on missing readings'],
  ['impossible', 'false whatever the missing readings were'],
]);

export const TIME_TYPE = /^(timestamp|date)[^[]*$/;

export class Results {
  #answer;
  #reasons;
  #head;
  #explained = 0;
  /** @type {WeakMap<Row, HTMLElement[]>} */
  #drawn = new WeakMap();
  table = element('table', { className: 'results' });

  /**
   * @param {Answer} answer
   * @param {Promise<Reasons>} reasons
   */
  constructor(answer, reasons) {
    this.#answer = answer;
    this.#reasons = reasons;
    this.#head = element('thead', {}, element('tr', {}, answer.columns.map(({ name, type }) => element('th', { className: NUMBER_TYPE.test(type) ? 'number' : '' },
      name, /^timestamp.* without time zone/.test(type) && quiet(' (no zone)'))), element('td', { className: 'rest' })));
  }

  /** Brings the table up to date with the answer. */
  draw() {
    const answer = this.#answer;
    fill(this.table, this.#head, answer.shown().map(({ label, rows }) => {
      const heading = element('th', { colSpan: answer.columns.length + 1, scope: 'rowgroup' }, `${count(answer.counts.get(label) ?? 0)} ${label} `, quiet(MEANINGS.get(label)));
      return element('tbody', { className: MEANINGS.has(label) ? label : '' }, answer.label >= 0 && element('tr', {}, heading), rows.flatMap((row) => this.#lines(row)));
    }));
  }

  /** @param {Row} row */
  #lines(row) {
    const known = this.#drawn.get(row);
    if (known) return known;
    const answer = this.#answer, bounds = answer.boundsOf(row), stats = items(row.values[answer.stats]);
    const cells = answer.columns.map(({ index, type, boundsName }) =>
      element('td', { className: NUMBER_TYPE.test(type) ? 'number' : '' }, describeValue(row.values[index], bounds[boundsName], type)));
    const eager = stats.length > 0 && !answer.subscribed && this.#explained++ < EXPLAINED_ROWS;
    const channels = stats.map((each, i) => this.#evidence(row, each, eager && i < SHOWN_CHANNELS)), rest = channels.splice(SHOWN_CHANNELS);
    const notes = answer.columns.map(({ name, index, boundsName }) => strayEstimate(name, row.values[index], bounds[boundsName])).filter((note) => note !== null);
    const lines = [element('tr', {}, cells, element('td', {}))];
    if (channels.length + notes.length > 0) {
      lines.push(element('tr', { className: 'evidence' }, element('td', { colSpan: cells.length + 1 }, channels, notes.map((note) => element('div', {}, note)),
        rest.length > 0 && element('details', {}, element('summary', {}, `${rest.length} more`), rest))));
    }
    this.#drawn.set(row, lines);
    return lines;
  }

  /** @type {(row: Row, each: Json, eager: boolean) => HTMLElement} */
  #evidence(row, each, eager) {
    const stats = members(each), answer = this.#answer;
    if (!stats.channel) return element('div', {}, text(each));
    const timed = answer.columns.some(({ type, boundsName }) => TIME_TYPE.test(type) && !(boundsName in answer.boundsOf(row)));
    const reason = element('div', { className: 'why' });
    const explain = async () => {
      reason.ariaBusy = 'true';
      const words = await (await this.#reasons).explain(null, stats, answer.boundsOf(row), timed);
      if (reason.contains(document.activeElement)) focus(reason);
      fill(reason, words);
      reason.ariaBusy = 'false';
    };
    if (eager) void explain();
    else reason.append(element('button', { type: 'button', className: 'link', onclick: explain }, 'Which gap?'));
    return element('div', {}, element('b', {}, [text(stats.stream), keyName(members(stats.channel))].filter(Boolean).join(': ')), ' ', describeChannel(stats), reason);
  }
}

/** @param {JsonObject} stats */
function describeChannel(stats) {
  const expected = numberOf(stats.expected), received = numberOf(stats.received), period = numberOf(stats.period);
  return dotted([
    received !== null && (expected ? `${count(received)} of ${count(expected)} received (${percent(numberOf(stats.coverage) ?? 0)})` : `${count(received)} received, of an unknown number`),
    period !== null && `every ${exactDuration(period * SECOND)}`,
    stats.schedule === 'learned' && 'learned',
    ...Object.entries(members(stats.measures)).map(([name, summary]) => {
      const { min = null, max, avg = null } = members(summary);
      return min !== null && `${name} ${text(min)} to ${text(max)}${avg === null ? '' : `, mean ${short(text(avg))}`}`;
    }),
  ]);
}

/**
 * Words a value with its bounds, if it has any. A time is put in the page's zone.
 * @type {(printed: Json | undefined, bounds: Json | undefined, type: string) => Child[]}
 */
export function describeValue(printed = null, bounds = null, type = '') {
  /** @param {Json} value */
  const word = (value) => (/^timestamp.* with time zone/.test(type) ? rezone(text(value)) : text(value));
  if (!Array.isArray(bounds)) return [printed === null ? element('span', { className: 'null' }, 'NULL') : word(printed)];
  const [low = null, high = null] = bounds, orNull = bounds.length > 2, range = between(low === null ? null : word(low), high === null ? null : word(high));
  return [element('span', { className: 'within' }, orNull ? `${range}, or NULL` : range), printed !== null && ' ', printed !== null && quiet(`estimate ${short(word(printed))}`)];
}

/**
 * Words the values of an alert's row, whose types are not known.
 * @type {(values: [string, Json | undefined][], bounds: JsonObject) => Child[]}
 */
export const describeValues = (values, bounds) => values.flatMap(([name, value], i) => {
  const type = /^\d{4}-\d\d-\d\dT[\d:.]+[+-]\d\d:\d\d$/.test(text(value ?? items(bounds[name])[0])) ? 'timestamp with time zone' : '';
  return [i > 0 && ' · ', `${name} `, ...describeValue(strayEstimate(name, value, bounds[name]) ? null : value, bounds[name], type)];
});

/**
 * Explains an estimate that lies outside its bounds, or returns null.
 * @type {(name: string, printed: Json | undefined, bounds: Json | undefined) => string | null}
 */
function strayEstimate(name, printed, bounds) {
  const [low, high] = items(bounds).map(numberOf);
  if (!(printed instanceof Digits) || !(Number(printed.text) < (low ?? -Infinity) || Number(printed.text) > (high ?? Infinity))) return null;
  return `The estimate of ${name} is outside its bounds because it counts only the readings that came. The bounds count the missing ones too, and hold if this row is in the answer.`;
}
