// What the page knows of a stream. A channel is its key, as the text of a jsonb.

import { keyName } from './format.js';
import { Digits, members, parse, text, write } from './json.js';
import { query, queryRow } from './server.js';
import { join, millis, qualified, SQL, sql } from './sql.js';

export const NUMBER_TYPE = /^(smallint|integer|bigint|real|double precision|numeric)[^[]*$/;

/**
 * A stream is a log if it is declared complete, and nothing else that is declared could show a loss.
 * @typedef {{name: string, key: string[], time: string, sequence: string | null, period: number | null, zone: string, log: boolean,
 *   channels: number, readings: number | null, now: number}} Declaration
 * @typedef {{name: string, type: string, quoted: string, relation: string}} Column
 */

/** @type {(signal: AbortSignal | null) => Promise<Declaration[]>} */
export const declarations = (signal) => query(signal, sql`
  SELECT stream AS name, key_columns AS key, time_column AS time, sequence_column AS sequence, ${millis(sql`period`)} AS period, zone,
    complete AND sequence_column IS NULL AND coalesce(period, heartbeat) IS NULL
      AND stream NOT IN (SELECT stream FROM lacuna.producers WHERE coalesce(period, heartbeat) IS NOT NULL) AS log,
    channels, readings, ${millis(sql`now()`)} AS now
  FROM lacuna.streams ORDER BY stream`);

/** Pairs each view and alert with the relations that it reads, through other views too. */
export const READERS = sql`RECURSIVE direct (reader, relation) AS (
    SELECT ${qualified(sql`view_schema`, sql`view_name`)}, ${qualified(sql`table_schema`, sql`table_name`)} FROM information_schema.view_table_usage
  ), readers AS (
    SELECT * FROM direct UNION SELECT r.reader, d.relation FROM readers r JOIN direct d ON d.reader = r.relation
  )`;

/**
 * @param {{name: string, key: string[]}} stream
 * @param {string} channel
 */
export const channelName = (stream, channel) => keyName(members(parse(channel)), stream.key) || stream.name;

/**
 * @param {import('./json.js').Json} value
 * @returns {string}
 */
function arrayText(value) {
  if (Array.isArray(value)) return `{${value.map(arrayText).join(',')}}`;
  return value === null ? 'NULL' : `"${text(value).replace(/["\\]/g, '\\$&')}"`;
}

/** A stream, with what it takes to write SQL about it. */
export class Stream {
  #columns;

  /**
   * @param {Declaration} declared
   * @param {Column[]} columns
   */
  constructor(declared, columns) {
    this.#columns = columns;
    this.declared = declared;
    this.name = declared.name;
    this.key = declared.key;
    this.relation = new SQL(columns[0]?.relation ?? '');
    this.time = this.column(declared.time);
    this.measures = columns.filter(({ name, type }) => NUMBER_TYPE.test(type) && name !== declared.sequence && !this.key.includes(name)).map(({ name }) => name);
    // A time column with no zone holds what the stream's clocks show.
    this.isLocal = this.#describe(declared.time).type === 'timestamp without time zone';
  }

  /**
   * @param {AbortSignal | null} signal
   * @param {Declaration} declared
   */
  static async read(signal, declared) {
    return new Stream(declared, await query(signal, sql`
      SELECT column_name AS name, data_type AS type, quote_ident(column_name) AS quoted,
        CASE table_schema WHEN 'public' THEN '' ELSE quote_ident(table_schema) || '.' END || quote_ident(table_name) AS relation
      FROM information_schema.columns WHERE ${qualified(sql`table_schema`, sql`table_name`)} = ${declared.name} ORDER BY ordinal_position`));
  }

  /** @param {string} name */
  #describe(name) {
    const column = this.#columns.find((each) => each.name === name);
    if (!column) throw new Error(`${this.name} has no column ${name} that you may read.`);
    return column;
  }

  /** @param {string} name */
  column(name) {
    return new SQL(this.#describe(name).quoted);
  }

  /**
   * A value of the time column, as milliseconds.
   * @param {SQL} time
   */
  millis(time) {
    return millis(this.isLocal ? sql`${time} AT TIME ZONE ${this.declared.zone}` : time);
  }

  /**
   * The condition that a reading is a channel's.
   * @param {string} channel
   */
  is(channel) {
    const key = members(parse(channel));
    const terms = this.key.map((name) => {
      const { type } = this.#describe(name), value = key[name] ?? null;
      if (type === 'ARRAY') return sql`${this.column(name)} = ${arrayText(value)}`;
      if (type === 'jsonb') return sql`${this.column(name)} = ${write(value)}`;
      return sql`${this.column(name)} = ${value instanceof Digits && /int/.test(type) ? new SQL(value.text) : text(value)}`;
    });
    return terms.length > 0 ? join(terms, ' AND ') : sql`true`;
  }

  /**
   * The outputs of a history query that say when the rows of a group are, and what they can be.
   * @param {string} measure
   */
  unknowns(measure) {
    const { time } = this, value = this.column(measure);
    return sql`${this.millis(sql`lower_bound(min(${time}))`)} AS from, ${this.millis(sql`upper_bound(max(${time}))`)} AS to,
      lower_bound(min(${value}))::text AS low, upper_bound(max(${value}))::text AS high`;
  }

  /**
   * Returns the times of the first and last readings, which are null if there are none.
   * @param {AbortSignal} signal
   * @returns {Promise<{first: number | null, last: number | null}>}
   */
  extent(signal) {
    return queryRow(signal, sql`SELECT ${this.millis(sql`min(${this.time})`)} AS first, ${this.millis(sql`max(${this.time})`)} AS last FROM ${this.relation}`);
  }
}

/** @typedef {{from: number, to: number, missing: number | null, reason: string}} Gap */

/** The columns of lacuna.gaps that make a Gap. */
export const GAP = sql`${millis(sql`first_ts`)} AS from, ${millis(sql`last_ts`)} AS to, missing, reason`;

/** @type {Record<string, string>} */
const CAUSES = {
  period: 'a reading was due, and a later one came',
  heartbeat: 'a silence was longer than the heartbeat',
  sequence: 'the counter jumped',
  restart: 'the counter began again',
  silence: 'nothing has come since',
  outage: 'its source may have lost messages',
  unscheduled: 'no schedule, so nothing could show a loss',
  clock: 'its times cannot be trusted here',
  deleted: 'its readings were deleted or rejected',
  retention: 'its readings were discarded',
  pending: 'not yet overdue',
};

/** @param {string} reason */
export const cause = (reason) => (CAUSES[reason] ? `${reason}: ${CAUSES[reason]}` : reason);
