// The picture of coverage: a strip for each channel.

import { change, setting } from './address.js';
import { channelName } from './catalog.js';
import { badge, byId, element, find, quiet } from './dom.js';
import { count, counted, dotted, percent } from './format.js';
import { List, nothing } from './panel.js';
import { query } from './server.js';
import { instant, join, sql } from './sql.js';
import { tickLabel, ticks } from './time.js';

/**
 * @import { SQL } from './sql.js'
 * @import { Scene } from './stream.js'
 * @typedef {{received: number, missing: number, exact: boolean}} Slots
 * @typedef {{incomplete: number, all_received: number, all_missing: number, all_exact: boolean} | {incomplete: null}} Totals
 * @typedef {Slots & Totals & {channel: string, coverage: number | null, total: number}} Row
 * @typedef {{search: string, filter: string, sort: string}} Choice
 */

const MOST_CELLS = 288, PIXELS_PER_CELL = 4, TYPING_PAUSE = 150;
const SPACES = /[\s·]+/;
const SVG = 'http://www.w3.org/2000/svg';

const list = new List('coverage', 12), searchField = find('#search', HTMLInputElement);
const filterField = find('#filter', HTMLSelectElement), sortField = find('#sort', HTMLSelectElement);

/** @type {{scene: Scene, question: string, first: Promise<string | undefined>} | undefined} */
let latest;
/** @type {string | undefined} */
let chosen;

/**
 * Draws the strips, unless they are drawn already, and returns the first one's channel.
 * @param {Scene} scene
 */
export function showCoverage(scene) {
  const search = scene.stream.key.length > 0 ? setting('search') ?? '' : '', filter = setting('show') ?? '', searching = search.trim() !== '';
  const sort = ['worst', 'silent', 'name'].find((each) => each === setting('sort')) ?? (searching ? 'match' : 'worst');
  const question = JSON.stringify([setting('range'), search, filter, sort]);
  if (latest?.scene === scene && latest.question === question) return latest.first;
  if (document.activeElement !== searchField) searchField.value = search;
  searchField.hidden = scene.stream.key.length === 0;
  filterField.value = filter;
  sortField.value = sort;
  find('[value=match]', HTMLOptionElement, sortField).hidden = !searching;
  /** @type {string | undefined} */
  let first;
  const shown = list.show(scene.stream.name, question, async (signal, limit) => {
    const rows = await readChannels(signal, scene, { search, filter, sort }, limit);
    first ??= rows[0]?.channel;
    byId('summary').textContent = rows[0] ? summary(scene, rows[0]) : '';
    if (!rows[0]) return nothing(search || filter ? 'No channel matches.' : 'This stream has no channels yet.');
    return { total: rows[0].total, content: await drawStrips(signal, scene, rows) };
  });
  latest = { scene, question, first: shown.then(() => first) };
  return latest.first;
}

/** @param {string | undefined} channel */
export function markChosen(channel) {
  chosen = channel;
  for (const node of document.querySelectorAll('.strip')) node.ariaPressed = String(node.getAttribute('value') === channel);
}

/**
 * A channel matches if its name, as it is shown, has each word. Those whose key's values were typed whole come first.
 * @param {string[]} key
 * @param {string} search
 */
function matching(key, search) {
  const words = search.split(SPACES).filter(Boolean), typed = sql`lower(${` ${search.trim()} `})`;
  if (words.length === 0) return { condition: sql`true`, order: [] };
  const parts = key.map((column) => ({ column, value: sql`lower(channel ->> ${column})` }));
  // The columns' names are in every channel's.
  const everywhere = key.flatMap((column) => column.toLowerCase().split(SPACES));
  const has = words.filter((word) => !everywhere.includes(word.toLowerCase()))
    .map((word) => sql`(${join(parts.map(({ value }) => sql`strpos(${value}, lower(${word})) > 0`), ' OR ')})`);
  const rank = parts.map(({ column, value }) => sql`CASE WHEN strpos(${typed}, ' ' || ${value} || ' ') = 0 THEN 0
    WHEN strpos(${typed}, lower(${` ${column} `}) || ${value} || ' ') = 0 THEN length(${value}) ELSE 2 * length(${value}) END`);
  return { condition: join([sql`true`, ...has], ' AND '), order: [sql`${join(rank, ' + ')} DESC`] };
}

/**
 * Returns a page of channels. Each row also has the totals of all that match.
 * @type {(signal: AbortSignal, scene: Scene, choice: Choice, limit: SQL) => Promise<Row[]>}
 */
function readChannels(signal, { stream, window }, { search, filter, sort }, limit) {
  const { condition, order } = matching(stream.key, search), incomplete = sql`(missing > 0 OR NOT exact)`;
  if (sort === 'match') order.push(join(stream.key.map((column) => sql`length(c.channel ->> ${column})`), ' + '));
  if (sort === 'silent') order.push(sql`since`);
  if (sort === 'silent' || sort === 'worst') order.push(sql`coalesce(coverage, CASE WHEN exact THEN 2 ELSE 0 END), exact, missing DESC`);
  const ordered = sql`ORDER BY ${join([...order, ...(stream.key.length > 1 ? stream.key.map((column) => sql`c.channel -> ${column}`) : [sql`c.channel`])])}`;
  const silence = filter !== 'silent' && sort !== 'silent' ? sql``
    : sql`${filter === 'silent' ? sql`JOIN` : sql`LEFT JOIN`} (SELECT channel, since FROM lacuna.silent_channels WHERE stream = ${stream.name}) s USING (channel)`;
  const from = instant(window.from), to = instant(window.to);
  // The best matches are chosen by name alone, from an empty window, so that only those that are shown need counting.
  if (sort === 'match' && filter !== 'gaps') {
    return query(signal, sql`
      SELECT c.channel::text AS channel, received, missing, exact, coverage, total, NULL AS incomplete FROM (
        SELECT channel, count(*) OVER () AS total FROM lacuna.coverage_between(${stream.name}, ${from}, ${from}) c ${silence} WHERE ${condition} ${ordered} ${limit}
      ) c, LATERAL (SELECT received, missing, exact, coverage FROM lacuna.coverage_between(${stream.name}, ${from}, ${to}, 1, c.channel)) slots ${ordered}`);
  }
  return query(signal, sql`
    SELECT channel::text AS channel, received, missing, exact, coverage, count(*) OVER () AS total, count(*) FILTER (WHERE ${incomplete}) OVER () AS incomplete,
      sum(received) OVER () AS all_received, sum(missing) OVER () AS all_missing, bool_and(exact) OVER () AS all_exact
    FROM lacuna.coverage_between(${stream.name}, ${from}, ${to}) c ${silence}
    WHERE ${condition} ${filter === 'gaps' ? sql`AND ${incomplete}` : sql``} ${ordered} ${limit}`);
}

/** @type {(scene: Scene, totals: Row) => string} */
function summary({ stream }, totals) {
  if (totals.incomplete === null) return `${counted(totals.total, 'channel')} found`;
  const { total, incomplete, all_received: received, all_missing: missing, all_exact: exact } = totals;
  if (stream.declared.log && incomplete === 0) return `${counted(received, 'reading')} received · declared complete, so silence is no gap`;
  return `${count(incomplete)} of ${counted(total, 'channel')} with gaps · ${describeSlots({ received, missing, exact })}`;
}

/** @param {Slots} slots */
function describeSlots({ received, missing, exact }) {
  if (exact && received + missing === 0) return 'nothing expected';
  return dotted([`${count(received)} received`, exact || missing > 0 ? `${count(missing)}${exact ? '' : ' or more'} missing` : 'perhaps some missing']);
}

/** @type {(signal: AbortSignal, scene: Scene, rows: Row[]) => Promise<HTMLElement[]>} */
async function drawStrips(signal, { stream, window }, rows) {
  // Cells shorter than the period would be mostly empty, and narrow ones would hide their gaps.
  const { period } = stream.declared, length = window.to - window.from, width = list.node.clientWidth * 0.7;
  const slots = period ? Math.floor(length / period) : Math.max(...rows.map((row) => row.received + row.missing));
  const parts = Math.max(Math.min(slots, MOST_CELLS, Math.floor(width / PIXELS_PER_CELL)), 1);
  /** @type {[(Slots & {place: number})[], {place: number}[]]} */
  const [cells, silent] = await Promise.all([
    query(signal, sql`SELECT place, received, missing, exact
      FROM jsonb_array_elements(${`[${rows.map(({ channel }) => channel)}]`}::jsonb) WITH ORDINALITY AS shown (key, place),
        lacuna.coverage_between(${stream.name}, ${instant(window.from)}, ${instant(window.to)}, ${parts}, key) ORDER BY place, from_ts`),
    query(signal, join(rows.map(({ channel }, i) => sql`SELECT ${i + 1} AS place FROM lacuna.silent_channels WHERE stream = ${stream.name} AND channel = ${channel}`), ' UNION ALL ')),
  ]);
  const byPlace = Map.groupBy(cells, ({ place }) => place), axis = element('div', { className: 'axis', ariaHidden: 'true' });
  for (const time of ticks(window, width)) {
    axis.appendChild(element('span', {}, tickLabel(time))).style.left = `${(100 * (time - window.from)) / length}%`;
  }
  return [...rows.map((row, i) => element('button', { type: 'button', className: 'strip', value: row.channel, ariaPressed: String(row.channel === chosen), onclick: () => choose(row.channel) },
    element('span', { className: 'name' }, channelName(stream, row.channel), ' ', silent.some(({ place }) => place === i + 1) && badge('silent')),
    picture(byPlace.get(i + 1) ?? []),
    element('span', { className: 'share' }, row.coverage === null ? '' : `${row.exact || row.coverage === 0 ? '' : '≤ '}${percent(row.coverage)}`),
    quiet(describeSlots(row)))), axis];
}

/** @param {string} channel */
function choose(channel) {
  change({ channel });
  byId('channel').scrollIntoView({ block: 'nearest' });
}

/**
 * Each cell is a part of the window, and fills from below with the share that is missing.
 * @param {Slots[]} cells
 */
function picture(cells) {
  /** @type {Record<string, (slots: Slots) => number>} */
  const heights = {
    received: ({ received }) => (received > 0 ? 1 : 0),
    inexact: ({ exact }) => (exact ? 0 : 1),
    missing: ({ received, missing }) => (missing > 0 ? Math.max(missing / (received + missing), 0.1) : 0),
  };
  const svg = document.createElementNS(SVG, 'svg');
  svg.setAttribute('viewBox', `0 0 ${cells.length} 1`);
  svg.setAttribute('preserveAspectRatio', 'none');
  svg.ariaHidden = 'true';
  for (const [kind, height] of Object.entries(heights)) {
    const path = svg.appendChild(document.createElementNS(SVG, 'path'));
    path.classList.add(kind);
    path.setAttribute('d', `M0 1${cells.map((slots) => `V${1 - height(slots)}h1`).join('')}V1z`);
  }
  return svg;
}

let typing = 0;
searchField.oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(() => change({ search: searchField.value, channel: null }, { replace: setting('search') !== null }), TYPING_PAUSE);
};
filterField.onchange = () => change({ show: filterField.value, channel: null });
sortField.onchange = () => change({ sort: sortField.value });
