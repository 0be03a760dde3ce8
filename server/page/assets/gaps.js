// A stream's gaps, as lacuna.gaps lists them.

import { change, link, setting } from './address.js';
import { cause, channelName, GAP } from './catalog.js';
import { element, find, table } from './dom.js';
import { count } from './format.js';
import { List, nothing } from './panel.js';
import { query } from './server.js';
import { instant, millis, sql } from './sql.js';
import { around, exactDuration, moment, rangeText } from './time.js';

const list = new List('gaps', 8), scopeField = find('#gaps-of', HTMLSelectElement), sortField = find('#gaps-by', HTMLSelectElement);

/** @type {{scene: import('./stream.js').Scene, question: string} | undefined} */
let latest;

/**
 * @param {import('./stream.js').Scene} scene
 * @param {string | undefined} plotted
 */
export function showGaps(scene, plotted) {
  scopeField.value = setting('gaps') ?? '';
  sortField.value = setting('order') ?? '';
  const { stream, window } = scene, channel = scopeField.value === 'channel' ? plotted ?? 'null' : null;
  const question = JSON.stringify([setting('range'), channel, sortField.value]);
  if (latest?.scene === scene && latest.question === question) return;
  latest = { scene, question };
  const order = sql`${sortField.value === 'latest' ? sql`last_ts DESC` : sql`last_ts - first_ts DESC`}, first_ts DESC, g.channel`;
  void list.show(JSON.stringify([stream.name, channel]), question, async (signal, limit) => {
    /** @type {(import('./catalog.js').Gap & {channel: string, length: number, total: number})[]} */
    const rows = await query(signal, sql`
      SELECT channel::text AS channel, ${GAP}, ${millis(sql`last_ts - first_ts`)} AS length, total FROM (
        SELECT *, count(*) OVER () AS total FROM lacuna.gaps g WHERE stream = ${stream.name} ${channel ? sql`AND channel = ${channel}` : sql``}
          AND last_ts >= ${instant(window.from)} AND first_ts < ${instant(window.to)} ORDER BY ${order} ${limit}
      ) g ORDER BY ${order}`);
    if (!rows[0]) return nothing('No gap lies in this time.');
    return {
      total: rows[0].total,
      content: table(['Channel', 'Start', 'End', 'Length', 'Missing', 'Cause'], rows.map((gap) => [
        channelName(stream, gap.channel),
        element('a', { href: link({ stream: stream.name, channel: gap.channel, range: rangeText(around(gap)), measure: setting('measure') }) }, moment(gap.from)),
        moment(gap.to),
        gap.length === 0 ? 'one slot' : exactDuration(gap.length),
        gap.missing === null ? 'unknown' : count(gap.missing),
        cause(gap.reason),
      ])),
    };
  });
}

scopeField.onchange = () => change({ gaps: scopeField.value });
sortField.onchange = () => change({ order: sortField.value });
