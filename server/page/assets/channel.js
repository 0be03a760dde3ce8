// One channel: its readings, its gaps, the bounds of what is missing, its alerts and its episodes.

import { change, setting } from './address.js';
import { channelName } from './catalog.js';
import { byId, find, setOptions } from './dom.js';
import { readEvents } from './events.js';
import { dotted } from './format.js';
import { Panel } from './panel.js';
import { Plot } from './plot.js';
import { clearReadout, showReadout } from './readout.js';
import { query } from './server.js';
import { during, millis, sql } from './sql.js';
import { duration, exactDuration, rangeText, roundStep, toTheSecond } from './time.js';
import { declareMaintenance, retire } from './upkeep.js';

/**
 * @import { Scene } from './stream.js'
 * @import { Span } from './time.js'
 * @typedef {{producer: string | null, live: boolean, schedule: string, last: number | null, period: number | null, observed: number | null, silent: boolean}} Facts
 * @typedef {Span & {count: number, low: string, mean: string, high: string}} Readings The known values of one step.
 * @typedef {Span & {low: string | null, high: string | null}} Unknowns The bounds of the others.
 * @typedef {Scene & {channel: string, measure: string | undefined, period: number | null, step: number, readings: Readings[], unknowns: Unknowns[],
 *   events: import('./events.js').Event[]}} Plotted
 */

const PIXELS_PER_STEP = 1.5;
const EARLIEST = Date.parse('0001-01-02'), LATEST = Date.parse('9999-12-30');

const panel = new Panel('channel'), plot = new Plot(panel.node), measureField = find('#measure', HTMLSelectElement);

/** @type {{scene: Scene, question: string} | undefined} */
let latest;

/**
 * @param {Scene} scene
 * @param {string | undefined} channel
 * @param {string | undefined} measure
 */
export function showChannel(scene, channel, measure) {
  const { stream } = scene, subject = JSON.stringify([stream.name, channel, measure]), question = subject + setting('episodes');
  if (latest?.scene === scene && latest.question === question) return;
  latest = { scene, question };
  panel.node.hidden = channel === undefined;
  if (channel === undefined) return panel.stop();
  setOptions(measureField, stream.measures, measure);
  measureField.hidden = measure === undefined;
  void panel.load(subject, async (signal) => {
    /** @type {Facts[]} */
    const [facts] = await query(signal, sql`
      SELECT producer, live, schedule, ${millis(sql`last_ts`)} AS last, ${millis(sql`period`)} AS period, ${millis(sql`observed_period`)} AS observed,
        EXISTS (SELECT FROM lacuna.silent_channels WHERE stream = ${stream.name} AND channel = ${channel}) AS silent
      FROM lacuna.channels WHERE stream = ${stream.name} AND channel = ${channel}`);
    if (!facts) throw new Error(`${stream.name} has no channel ${channel}.`);
    const step = roundStep(scene.window, Math.max(panel.node.clientWidth, 300) / PIXELS_PER_STEP);
    const [[readings, unknowns], { events, level, show }] = await Promise.all([readSteps(signal, scene, channel, measure, step), readEvents(signal, scene, channel, measure)]);

    byId('channel-name').textContent = channelName(stream, channel);
    byId('facts').textContent = describe(scene, facts, measure);
    byId('retire').onclick = () => retire(stream, channel, facts.silent && facts.last !== null ? facts.last + 1 : Date.now());
    byId('maintain').onclick = () => declareMaintenance(stream, channel, Date.now());
    show();
    clearReadout();
    draw({ ...scene, channel, measure, period: facts.period, step, readings, unknowns, events }, facts.schedule === 'none' && !stream.declared.sequence, level);
  });
}

/** @type {(scene: Scene, facts: Facts, measure: string | undefined) => string} */
function describe({ stream: { declared }, now }, { period, observed, schedule, last, producer, live, silent }, measure) {
  return dotted([
    period ? `every ${exactDuration(period)}` : observed !== null && `about every ${duration(observed)}`,
    schedule === 'learned' && 'learned',
    schedule === 'none' && !declared.sequence && !declared.log && 'no schedule, so any number of readings may be missing',
    last === null ? 'never heard from' : `last heard ${toTheSecond(last)}`,
    silent && last !== null && `silent for ${duration(now - last)}`,
    producer && `producer ${producer}`,
    !live && 'not live',
    measure === undefined && 'no numeric measure to plot',
  ]);
}

/**
 * Sums up each step of the window. Steps begin at round times, so that they are the same at each reload.
 * @type {(signal: AbortSignal, scene: Scene, channel: string, measure: string | undefined, step: number) => Promise<[Readings[], Unknowns[]]>}
 */
async function readSteps(signal, { stream, window, now }, channel, measure, step) {
  if (measure === undefined) return [[], []];
  const value = stream.column(measure), { time } = stream, past = { from: window.from, to: Math.min(window.to, Math.ceil(now)) };
  const from = sql`FROM ${stream.relation} WHERE ${stream.is(channel)}`, steps = sql`GROUP BY date_bin(${`${step} ms`}, ${time}, '2000-01-01')`;
  return Promise.all([
    query(signal, sql`
      SELECT ${stream.millis(sql`min(${time})`)} AS from, ${stream.millis(sql`max(${time})`)} AS to, count(*) AS count,
        min(${value})::text AS low, avg(${value})::text AS mean, max(${value})::text AS high
      ${from} AND NOT is_missing(${value}) AND ${value} IS NOT NULL ${steps} ${during(window)} ORDER BY 1`),
    past.from >= past.to ? [] : query(signal, sql`SELECT ${stream.unknowns(measure)} ${from} AND is_missing(${value}) ${steps} ${during(past)} ORDER BY 1`),
  ]);
}

/** @type {(plotted: Plotted, unscheduled: boolean, level: number | undefined) => void} */
function draw(plotted, unscheduled, level) {
  const { window, period, step, readings, unknowns, events } = plotted, margin = (period ?? 0) / 2, stride = Math.max(step, period ?? 0);
  // The line breaks wherever something is missing for long enough to be seen. With no schedule that is everywhere.
  const breaks = unscheduled ? [] : unknowns.filter(({ from, to }) => to - from + 2 * margin >= 0.99 * step);
  plot.draw({
    window,
    points: [
      ...readings.map(({ from, to, low, mean, high }) => ({ time: (from + to) / 2, low: Number(low), mean: Number(mean), high: Number(high) })),
      ...breaks.map(({ from, to }) => ({ time: (from + to) / 2 })),
    ].sort((a, b) => a.time - b.time),
    boxes: unknowns.map(({ from, to, low, high }) => ({ from: from - margin, to: to + margin, low: Number(low ?? -Infinity), high: Number(high ?? Infinity) })),
    marks: events,
    level,
    move: (time, steps) => time + steps * stride,
    point: (time) => showReadout(plotted, time),
    zoom: (span) => {
      const unit = roundStep(span, 1000), from = Math.max(Math.floor(span.from / unit) * unit, EARLIEST);
      change({ channel: plotted.channel, range: rangeText({ from, to: Math.min(Math.max(Math.ceil(span.to / unit) * unit, from + 1), LATEST) }) });
    },
  });
}

measureField.onchange = () => change({ measure: measureField.value, episodes: null });
