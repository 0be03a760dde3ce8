// The answer to the user's SQL, as it arrives.

import { count, counted } from './format.js';
import { Digits, items, members, parse, text } from './json.js';

/** @import { Json, JsonObject } from './json.js' */

const SHOWN_ROWS = 500, MOST_ROWS = 100_000, MOST_CHARACTERS = 64 << 20;

/** @typedef {{name: string, type: string, index: number, boundsName: string}} Column */

export class Row {
  /** @type {Json[] | undefined} */
  #values;

  /** @param {string} json */
  constructor(json) {
    this.json = json;
  }

  get values() {
    this.#values ??= items(parse(this.json));
    return this.#values;
  }
}

/** Counts every row, and keeps as many as it has room for. A subscription's answer is its current rows. */
export class Answer {
  /**
   * The rows that are kept, by their text if they can be retracted, and else by their class.
   * @type {Map<string, Row[]>}
   */
  #rows = new Map();
  #kept = 0;
  #characters = 0;
  /** @type {Map<string, number>} */
  counts = new Map();
  total = 0;

  /**
   * @param {{name: string, type: string}[]} all
   * @param {boolean} subscribed
   */
  constructor(all, subscribed) {
    this.subscribed = subscribed;
    this.all = subscribed ? all.slice(1) : all;
    /** @type {(name: string, type: string) => number} */
    const place = (name, type) => this.all.findLastIndex((column) => column.name === name && column.type === type);
    this.label = place('answer_class', 'text');
    this.bounds = place('value_bounds', 'jsonb');
    this.stats = place('channel_stats', 'jsonb');
    /** @type {Column[]} */
    this.columns = this.all.map(({ name, type }, index) => {
      const namesakes = this.all.slice(0, index + 1).filter((other) => other.name === name).length;
      return { name, type, index, boundsName: namesakes > 1 ? `${name}_${namesakes}` : name };
    }).filter(({ index }) => ![this.label, this.bounds, this.stats].includes(index));
    /** @type {Row[]} */
    this.sequence = [];
  }

  get isWhole() {
    return this.#kept === this.total;
  }

  /** @param {string} line */
  add(line) {
    const [, diff = '1', rest] = (this.subscribed && /^\[(-?1),?(.*)$/s.exec(line)) || [], row = new Row(rest === undefined ? line : `[${rest}`), sign = Number(diff);
    const label = this.label < 0 ? '' : String(JSON.parse(row.json)[this.label]), key = this.subscribed ? row.json : label;
    this.total += sign;
    this.counts.set(label, (this.counts.get(label) ?? 0) + sign);
    const alike = this.#rows.get(key) ?? [], full = this.#kept >= MOST_ROWS || this.#characters >= MOST_CHARACTERS;
    if (sign > 0 && full && this.subscribed) throw new Error(`The answer has grown too large for the page, which follows up to ${count(MOST_ROWS)} rows and 64 MB.`);
    // The first of each class are kept even so, since a late candidate is worth seeing.
    if (sign > 0 && full && alike.length >= SHOWN_ROWS) return;
    this.#kept += sign;
    this.#characters += sign * row.json.length;
    if (sign > 0) alike.push(row);
    else alike.pop();
    if (alike.length > 0) this.#rows.set(key, alike);
    else this.#rows.delete(key);
    if (!this.subscribed) this.sequence.push(row);
  }

  /** Returns the rows in the query's order. A subscription has none, so its rows go by their values, which keeps each in its place. */
  rows() {
    return this.subscribed ? [...this.#rows.values()].flat().sort(byValues) : this.sequence;
  }

  /** Returns the first rows of each class. */
  shown() {
    const classes = this.subscribed ? Map.groupBy(this.rows(), (row) => this.labelOf(row)) : this.#rows;
    const labels = new Set([...(this.label < 0 ? [] : ['certain', 'candidate']), ...classes.keys()]);
    return [...labels].map((label) => ({ label, rows: (classes.get(label) ?? []).slice(0, SHOWN_ROWS) }));
  }

  /** @param {Row} row */
  labelOf(row) {
    return this.label < 0 ? '' : text(row.values[this.label]);
  }

  /** @type {(row: Row) => JsonObject} */
  boundsOf(row) {
    return members(row.values[this.bounds]);
  }

  tally() {
    const hidden = [...this.counts.values()].reduce((sum, rows) => sum + Math.max(rows - SHOWN_ROWS, 0), 0);
    return counted(this.total, 'row') + (hidden > 0 ? `, of which ${count(hidden)} are not shown` : '');
  }

  /** Writes the rows that came, as the server writes CSV. Asking it for them would run the SQL again. */
  csv() {
    if (!this.isWhole) throw new Error(`The page keeps up to ${count(MOST_ROWS)} rows and 64 MB. For more, send the query to POST /query?format=csv.`);
    return [this.all.map(({ name }) => name), ...this.rows().map((row) => row.values)].map((values) => `${values.map(csvCell).join(',')}\n`);
  }
}

/** @type {(a: Row, b: Row) => number} */
function byValues(a, b) {
  for (const [i, left] of a.values.entries()) {
    const right = b.values[i], [x, y] = left instanceof Digits && right instanceof Digits ? [Number(left.text), Number(right.text)] : [text(left), text(right)];
    if (x !== y) return x < y ? -1 : 1;
  }
  return 0;
}

/**
 * Text that a spreadsheet would run as a formula gets an apostrophe.
 * @param {Json} value
 */
function csvCell(value) {
  if (value === null) return '';
  if (value instanceof Digits) return value.text;
  const cell = text(value), formula = /^ *[=+\-@\t\r\n]/.test(cell);
  return formula || cell === '' || /[,;"\t\r\n]/.test(cell) ? `"${formula ? "'" : ''}${cell.replaceAll('"', '""')}"` : cell;
}
