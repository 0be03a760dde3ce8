// What the page asks the server. Each answer has a bounded size, however large the stream.
// A window is {from, to}. A channel is its key, as the text of a jsonb.

import { iso } from './format.js';
import { identifier, query } from './server.js';

const millis = (time) => `extract(epoch FROM ${time})::float8 * 1000`;
const PLOTTED_TYPES = ['smallint', 'integer', 'bigint', 'real', 'double precision', 'numeric'];

/** A stream is a log if it is declared complete, and nothing else that is declared could show a loss. */
export const streams = (signal) => query(signal, `
  SELECT stream AS name, key_columns AS key, time_column AS time, sequence_column AS sequence, readings,
    ${millis('period')} AS period, ${millis('now()')} AS now,
    quote_literal(zone) AS zone, complete AND sequence_column IS NULL AND coalesce(period, heartbeat) IS NULL
      AND stream NOT IN (SELECT stream FROM lacuna.producers WHERE coalesce(period, heartbeat) IS NOT NULL) AS log
  FROM lacuna.streams ORDER BY stream`);

/** Adds a stream's columns, its name in SQL, and the times of its first and last readings. */
export async function describe(signal, stream) {
  const columns = await query(signal, `
    SELECT column_name AS name, data_type AS type,
      quote_ident(table_schema) || '.' || quote_ident(table_name) AS quoted_table, quote_ident(column_name) AS quoted
    FROM information_schema.columns
    WHERE CASE table_schema WHEN 'public' THEN '' ELSE table_schema || '.' END || table_name = $1 ORDER BY ordinal_position`, stream.name);
  const relation = columns[0].quoted_table;
  // A time column with no zone holds what the stream's clocks show. AT TIME ZONE turns that into an instant, and back.
  const isLocal = columns.find(({ name }) => name === stream.time).type === 'timestamp without time zone';
  const time = identifier(stream.time), convert = isLocal ? ` AT TIME ZONE ${stream.zone}` : '';
  const [extent] = await query(signal, `SELECT ${millis(`min(${time})${convert}`)} AS first, ${millis(`max(${time})${convert}`)} AS last FROM ${relation}`);
  const isMeasure = ({ name, type }) => PLOTTED_TYPES.includes(type) && name !== stream.sequence && !stream.key.includes(name);
  return { ...stream, ...extent, relation, convert, columns, measures: columns.filter(isMeasure).map(({ name }) => name) };
}

/** Returns a page of channels, worst first. Each row also has the totals of all that match the search. */
export const worstChannels = (signal, stream, { from, to }, search, limit, offset) => query(signal, `
  SELECT channel::text AS channel, received, missing, exact, coverage, count(*) OVER () AS channels,
    count(*) FILTER (WHERE missing > 0 OR NOT exact) OVER () AS incomplete,
    sum(received) OVER () AS all_received, sum(missing) OVER () AS all_missing
  FROM lacuna.coverage_between($1, $2, $3) c
  WHERE ${search ? `strpos(lower(concat_ws(' ', ${stream.key.map((_, i) => `$${7 + i}::text, channel ->> $${7 + i}::text`)})), lower($6)) > 0` : 'true'}
  ORDER BY coalesce(coverage, CASE WHEN exact THEN 2 ELSE 0 END), exact, missing DESC, c.channel LIMIT $4 OFFSET $5`,
  stream.name, iso(from), iso(to), limit, offset, ...(search ? [search, ...stream.key] : []));

export const cells = (signal, stream, { from, to }, parts, channels) => query(signal, `
  SELECT place, received, missing, exact
  FROM jsonb_array_elements($5::jsonb) WITH ORDINALITY AS shown (key, place), lacuna.coverage_between($1, $2, $3, $4, key)
  ORDER BY place, from_ts`, stream.name, iso(from), iso(to), parts, `[${channels}]`);

/** Returns no row if there is no such channel. Its key's values come as text, for isChannel. */
export const facts = (signal, stream, channel) => query(signal, `
  SELECT producer, live, schedule, ${millis('last_ts')} AS last, ${millis('period')} AS period, ${millis('observed_period')} AS observed,
    ARRAY[${stream.key.map((_, i) => `channel ->> $${3 + i}::text`)}]::text[] AS key
  FROM lacuna.channels WHERE stream = $1 AND channel = $2`, stream.name, channel, ...stream.key);

/** Gaps that begin within one step of each other come as one. */
export const gaps = (signal, stream, { from, to }, step, channel) => query(signal, `
  SELECT ${millis('min(first_ts)')} AS from, ${millis('max(last_ts)')} AS to, sum(missing) AS missing, bool_or(missing IS NULL) AS open
  FROM lacuna.gaps WHERE stream = $1 AND channel = $2 AND last_ts >= $3 AND first_ts < $4
  GROUP BY date_bin($5, first_ts, $3) ORDER BY 1`, stream.name, channel, iso(from), iso(to), `${step} ms`);

/** The condition that a reading's key is the parameters from $4 on. An array or JSON has come as JSON. */
function isChannel(stream) {
  const terms = stream.key.map((name, i) => {
    const { type } = stream.columns.find((column) => column.name === name);
    if (type === 'jsonb') return `${identifier(name)} #>> '{}' = $${4 + i}`;
    return `${type === 'ARRAY' ? `to_jsonb(${identifier(name)})` : identifier(name)} = $${4 + i}`;
  });
  return terms.join(' AND ') || 'true';
}

/** Summarises the known values of each step. */
export function readings(signal, stream, { from, to }, step, key, measure) {
  const time = identifier(stream.time), value = identifier(measure), { convert } = stream;
  const [start, end] = ['$1', '$2'].map((instant) => `(${instant}::timestamptz${convert})`);
  return query(signal, `
    SELECT (${millis(`min(${time})${convert}`)} + ${millis(`max(${time})${convert}`)}) / 2 AS time, count(*) AS count,
      min(${value})::float8 AS low, avg(${value})::float8 AS mean, max(${value})::float8 AS high
    FROM ${stream.relation} WHERE ${time} >= ${start} AND ${time} < ${end} AND ${isChannel(stream)} AND ${value} IS NOT NULL
    GROUP BY date_bin($3, ${time}, ${start}) ORDER BY 1`, iso(from), iso(to), `${step} ms`, ...key);
}

/** Bounds the missing values of each step. */
export function bounds(signal, stream, { from, to }, step, key, measure) {
  const time = identifier(stream.time), value = identifier(measure);
  return query(signal, `
    SELECT ${millis(`min(first)${stream.convert}`)} AS from, ${millis(`max(last)${stream.convert}`)} AS to, min(low)::float8 AS low, max(high)::float8 AS high FROM (
      SELECT lower_bound(min(${time})) AS first, upper_bound(max(${time})) AS last,
        lower_bound(min(${value})) AS low, upper_bound(max(${value})) AS high
      FROM ${stream.relation} WHERE ${isChannel(stream)} AND is_missing(${value})
      GROUP BY date_bin($3, ${time}, '2000-01-01')
      WITH HISTORY FROM $1::timestamptz TO $2::timestamptz
    ) steps GROUP BY date_bin($3, first, '2000-01-01') ORDER BY 1`, iso(from), iso(to), `${step} ms`, ...key);
}
