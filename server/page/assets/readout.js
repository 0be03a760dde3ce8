// The figures under a channel's plot. A gap and its bounds are asked for at the very time that is pointed at,
// since the plot's steps merge gaps that are near each other.

import { cause, GAP } from './catalog.js';
import { element, fill, find } from './dom.js';
import { between, counted, missingCount, short } from './format.js';
import { Panel } from './panel.js';
import { query, queryRow } from './server.js';
import { during, instant, sql } from './sql.js';
import { spanText } from './time.js';

/**
 * @import { Gap } from './catalog.js'
 * @import { Plotted, Readings, Unknowns } from './channel.js'
 * @import { Span } from './time.js'
 */

// A pointer that is only passing over asks nothing.
const PAUSE = 40;

const panel = new Panel('readout'), lines = find('.data', HTMLElement, panel.node), frame = find('#channel .plot', HTMLElement);

/** @param {string[]} texts */
function say(texts) {
  fill(lines, texts.map((text) => element('div', {}, text)));
  frame.ariaValueText = texts.join('. ');
}

export function clearReadout() {
  void panel.load('', async () => say(['Point at the plot, or use the arrow keys on it, for its figures. Drag or pinch to zoom.']));
}

/** @type {(span: Span, time: number) => number} */
const distance = ({ from, to }, time) => Math.max(from - time, time - to, 0);

/** @type {(plotted: Plotted, time: number) => void} */
export function showReadout(plotted, time) {
  void panel.load('', async (signal) => {
    await new Promise((done) => setTimeout(done, PAUSE));
    signal.throwIfAborted();
    const { readings, unknowns, events, period, step, measure } = plotted, reach = Math.max(period ?? 0, step) / 2;
    const [nearest] = readings.toSorted((a, b) => distance(a, time) - distance(b, time));
    const gap = await findGap(signal, plotted, time, reach), unknown = gap ?? unknowns.find((each) => distance(each, time) <= reach);
    const bounds = unknown && measure !== undefined && await readBounds(signal, plotted, measure, unknown, time);
    say([
      nearest && (!unknown || distance(nearest, time) < reach) && describeReadings(nearest, measure),
      gap && `Gap of ${spanText(gap)}: ${missingCount(gap.missing)} (${cause(gap.reason)})`,
      bounds && `${spanText(bounds)}: ${describeBounds(bounds, measure)}`,
      ...events.filter((event) => distance(event, time) <= step / 2).slice(0, 3).map((event) => `${event.name} ${event.state}: ${spanText(event)}`),
      !nearest && !unknown && 'Nothing was expected here.',
    ].filter((line) => typeof line === 'string'));
  });
}

/** @type {(readings: Readings, measure: string | undefined) => string} */
const describeReadings = ({ count, low, mean, high, ...span }, measure) =>
  `${spanText(span)}: ${measure} ${count === 1 ? low : `${low} to ${high}, mean ${short(mean)}, in ${counted(count, 'reading')}`}`;

/** @type {(bounds: Unknowns, measure: string | undefined) => string} */
function describeBounds({ low, high }, measure) {
  const range = between(low, high);
  return range === 'unknown' ? `${measure} is unknown, and nothing bounds it` : `${measure} could have been ${range}`;
}

/** @type {(signal: AbortSignal, plotted: Plotted, time: number, reach: number) => Promise<Gap | undefined>} */
async function findGap(signal, { stream, channel }, time, reach) {
  /** @type {Gap[]} */
  const [gap] = await query(signal, sql`
    SELECT ${GAP} FROM lacuna.gaps WHERE stream = ${stream.name} AND channel = ${channel}
      AND last_ts >= ${instant(Math.floor(time - reach))} AND first_ts <= ${instant(Math.ceil(time + reach))}
    ORDER BY greatest(first_ts - ${instant(time)}, ${instant(time)} - last_ts, '0s'), first_ts DESC LIMIT 1`);
  return gap;
}

/**
 * Bounds the missing slot that is nearest to a time, or where slots have no times, the step around it.
 * @type {(signal: AbortSignal, plotted: Plotted, measure: string, unknown: Span & {missing?: number | null}, time: number) => Promise<Unknowns | null>}
 */
async function readBounds(signal, { stream, channel, period, step, now }, measure, { from, to, missing }, time) {
  const spacing = period && missing ? (to - from) / (missing - 1) || period : null, inside = Math.min(Math.max(time, from), to);
  const at = spacing ? from + Math.round((inside - from) / spacing) * spacing : inside, half = (spacing ?? Math.max(period ?? 0, step)) / 2;
  const window = { from: Math.ceil(at - half), to: Math.max(Math.ceil(Math.min(at + half, now)), Math.floor(at) + 1) };
  /** @type {Unknowns | {from: null}} */
  const bounds = await queryRow(signal, sql`
    SELECT ${stream.unknowns(measure)} FROM ${stream.relation} WHERE ${stream.is(channel)} AND is_missing(${stream.column(measure)}) ${during(window)}`);
  return bounds.from === null ? null : bounds;
}
