// Looking after streams: advice, rejected readings, retirement and maintenance.

import { link } from './address.js';
import { channelName } from './catalog.js';
import { propose } from './confirm.js';
import { element, quiet, table } from './dom.js';
import { count, keyName } from './format.js';
import { members, parse } from './json.js';
import { List, nothing } from './panel.js';
import { query } from './server.js';
import { isAdmin } from './session.js';
import { millis, SQL, sql } from './sql.js';
import { HOUR, parseMoment, rezone, SECOND, stamp, toTheSecond } from './time.js';

/** @import { Stream } from './catalog.js' */

const SHOWN_PAYLOAD = 500;

const advice = new List('advice', 20), rejects = new List('rejects', 20);

export const showAdvice = () => advice.show('', '', async (signal, limit) => {
  /** @type {{stream: string, channel: string | null, finding: string, statement: string | null, total: number}[]} */
  const rows = await query(signal, sql`SELECT stream, channel::text AS channel, finding, statement, count(*) OVER () AS total
    FROM lacuna.advice a ORDER BY finding LIKE 'suggested%', stream, a.channel, finding ${limit}`);
  if (!rows[0]) return nothing('The readings suggest nothing to declare or correct.');
  return {
    total: rows[0].total,
    content: table(['About', 'Finding', 'Statement'], rows.map(({ stream, channel, finding, statement }) => [
      element('a', { href: link({ stream, channel }) }, [stream, channel && keyName(members(parse(channel)))].filter(Boolean).join(': ')),
      rezone(finding),
      statement !== null && element('div', { className: 'statement' }, element('code', {}, statement), isAdmin() && element('button', {
        type: 'button',
        value: statement,
        onclick: () => propose({ title: 'Apply this advice', meaning: `${rezone(finding)}. Labels trust what is declared, so declare only what is true.`, statement: () => new SQL(statement) }),
      }, 'Apply…')),
    ])),
  };
});

export const showRejects = () => rejects.show('', '', async (signal, limit) => {
  /** @type {{time: number, source: string, stream: string | null, code: string, cause: string, payload: string, cut: boolean, size: number, total: number}[]} */
  const rows = await query(signal, sql`
    SELECT ${millis(sql`time`)} AS time, source, stream, code, cause, left(coalesce(payload, bytes::text), ${SHOWN_PAYLOAD}) AS payload,
      length(coalesce(payload, bytes::text)) > ${SHOWN_PAYLOAD} AS cut, size, count(*) OVER () AS total
    FROM lacuna.rejects r ORDER BY r.time DESC, number DESC ${limit}`);
  if (!rows[0]) return nothing('Nothing has been rejected.');
  return {
    total: rows[0].total,
    content: table(['Time', 'From', 'Cause', 'What was sent'], rows.map(({ time, source, stream, code, cause, payload, cut, size }) => [
      toTheSecond(time),
      [source, stream && element('div', {}, quiet(`for ${stream}`))],
      `${cause} (${code})`,
      [element('code', {}, payload), cut && quiet(` … ${count(size)} bytes in all`)],
    ])),
  };
});

/** @type {(stream: Stream, channel: string, from: string) => SQL} */
const expectNothing = (stream, channel, from) =>
  sql`ALTER STREAM ${stream.relation} EXPECT NOTHING${stream.key.length > 0 ? sql` WHERE ${stream.is(channel)}` : sql``}\nFROM ${stamp(parseMoment(from))}`;

/** @param {number} time */
const nextSecond = (time) => toTheSecond(Math.ceil(time / SECOND) * SECOND);

/** @type {(stream: Stream, channel: string, from: number) => void} */
export const retire = (stream, channel, from) => propose({
  title: `Retire ${channelName(stream, channel)}`,
  meaning: 'No more readings are expected of it, so its silence is no gap, and its open alerts close. Its readings stay. EXPECT READINGS undoes this.',
  fields: [{ label: 'From', value: nextSecond(from) }],
  statement: ([start = '']) => expectNothing(stream, channel, start),
});

/** @type {(stream: Stream, channel: string, now: number) => void} */
export const declareMaintenance = (stream, channel, now) => propose({
  title: `Declare maintenance of ${channelName(stream, channel)}`,
  meaning: 'No readings are expected of it in this time, so a silence there is no gap. Those that arrive still count.',
  fields: [{ label: 'From', value: nextSecond(now) }, { label: 'Until', value: nextSecond(now + HOUR) }],
  statement: ([from = '', until = '']) => sql`${expectNothing(stream, channel, from)} UNTIL ${stamp(parseMoment(until))}`,
});
