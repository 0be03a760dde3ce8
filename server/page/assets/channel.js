// One channel's plot: its readings, its gaps, and the bounds of what is missing.

import { nameOf } from './coverage.js';
import { byId, setOptions } from './dom.js';
import { between, counted, duration, moment, short, span, tickLabel, ticks } from './format.js';
import * as queries from './queries.js';

const STEPS = 600;
const HEIGHT = 230;
const HINT = 'Drag to zoom in';
// Bounds further from the readings than this many times their spread would flatten the line, and are cut off.
const FURTHEST_BOUND = 8;

let plot = null;
const color = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
// NaN and the infinities come as strings.
const finite = (value) => (typeof value === 'number' ? value : null);

new ResizeObserver(() => plot?.setSize({ width: byId('plot').clientWidth, height: HEIGHT })).observe(byId('plot'));

export async function showChannel(signal, stream, window, channel, measure, zoom) {
  const [facts] = await queries.facts(signal, stream, channel);
  if (!facts) throw new Error(`${stream.name} has no channel ${channel}.`);
  const step = Math.ceil((window.to - window.from) / STEPS);
  const ask = (question) => (measure === undefined ? [] : question(signal, stream, window, step, facts.key, measure));
  const [gaps, readings, bounds] = await Promise.all([queries.gaps(signal, stream, window, step, channel), ask(queries.readings), ask(queries.bounds)]);

  byId('channel-name').textContent = nameOf(stream, channel);
  byId('facts').textContent = [
    facts.period ? `every ${duration(facts.period)}` : facts.observed && `about every ${duration(facts.observed)}`,
    facts.schedule === 'learned' && 'learned',
    facts.schedule === 'none' && !stream.sequence && !stream.log && 'no schedule, so any number of readings may be missing',
    facts.last === null ? 'never heard from' : `last heard ${moment(facts.last)}`,
    facts.producer && `producer ${facts.producer}`,
    !facts.live && 'not live',
    measure === undefined && 'no numeric measure to plot',
  ].filter(Boolean).join(' · ');
  setOptions(byId('measure'), stream.measures, measure);
  byId('readout').textContent = HINT;
  draw({ window, step, gaps, readings, bounds, holes: holesAmong(readings, gaps, bounds, step), margin: (facts.period ?? 0) / 2 }, zoom);
}

export function clearChannel() {
  plot?.destroy();
  plot = null;
  for (const id of ['channel-name', 'facts', 'readout']) byId(id).textContent = '';
}

/** Returns the gaps and bounds that stand in place of readings. A gap that only says that nothing could show a loss has readings all through it. */
function holesAmong(readings, gaps, bounds, step) {
  const overlays = gaps.filter(({ from, to }) => readings.some(({ time }) => from + step < time && time < to - step));
  const isHole = (part) => !overlays.some(({ from, to }) => from <= part.from && part.to <= to);
  return { gaps: gaps.filter(isHole), bounds: bounds.filter(isHole) };
}

function draw(view, zoom) {
  // A point of nulls breaks the line wherever something is missing for long enough to be seen.
  const breaks = [...view.holes.gaps, ...view.holes.bounds].filter(({ from, to }) => to - from + 2 * view.margin >= view.step);
  const points = [...view.readings, ...breaks.map(({ from, to }) => ({ time: (from + to) / 2 }))].sort((a, b) => a.time - b.time);
  const axis = { stroke: color('quiet'), font: '12px system-ui, sans-serif', grid: { stroke: color('rule'), width: 1 }, ticks: { show: false } };
  const edge = { width: 0, stroke: 'transparent', points: { show: false } };
  const range = valueRange(view);
  plot?.destroy();
  plot = new uPlot({
    width: byId('plot').clientWidth,
    height: HEIGHT,
    pxAlign: false,
    legend: { show: false },
    scales: { x: { time: false, range: () => [view.window.from, view.window.to] }, y: { range: () => range } },
    axes: [
      { ...axis, size: 26, grid: { show: false }, splits: (u) => ticks(view.window, u.width), values: (_, times) => times.map(tickLabel) },
      { ...axis, size: axisWidth, values: (_, values) => values.map((value) => String(+value.toPrecision(12))) },
    ],
    series: [{}, edge, edge, { stroke: color('line'), width: 1.5, points: { size: 5, fill: color('line'), show: true, filter: markedPoints } }],
    bands: [{ series: [2, 1], fill: color('spread') }],
    cursor: { y: false, points: { show: false }, drag: { setScale: false } },
    hooks: {
      drawAxes: [(u) => shade(u, view, range)],
      setCursor: [(u) => { byId('readout').textContent = u.cursor.left < 0 ? HINT : readout(view, u.posToVal(u.cursor.left, 'x')); }],
      setSelect: [(u) => u.select.width > 4 && zoom(u.posToVal(u.select.left, 'x'), u.posToVal(u.select.left + u.select.width, 'x'))],
    },
  }, ['time', 'low', 'high', 'mean'].map((field) => points.map((point) => finite(point[field]))), byId('plot'));
}

const axisWidth = (_, labels) => 18 + 7 * Math.max(3, ...(labels ?? []).map((label) => label?.length ?? 0));

/** Every point gets a dot if there is room, and otherwise those that no line reaches. */
function markedPoints(u, series) {
  const values = u.data[series], roomy = values.length * 10 < u.width;
  return [...values.keys()].filter((i) => roomy || (values[i - 1] ?? values[i + 1] ?? null) === null);
}

function valueRange({ readings, bounds }) {
  const extremes = (rows) => rows.flatMap(({ low, high }) => [low, high]).filter((value) => finite(value) !== null);
  const known = extremes(readings.length ? readings : bounds);
  if (known.length === 0) return [0, 1];
  const least = Math.min(...known), most = Math.max(...known), spread = most - least || Math.abs(most) / 10 || 1;
  const low = Math.min(least, ...extremes(bounds)), high = Math.max(most, ...extremes(bounds));
  const bottom = least - low <= FURTHEST_BOUND * spread ? low : least - spread / 4;
  const top = high - most <= FURTHEST_BOUND * spread ? high : most + spread / 4;
  const padding = (top - bottom || spread) / 15;
  return [bottom - padding, top + padding];
}

function shade(u, { window, gaps, bounds, margin }, [bottom, top]) {
  const x = (time) => Math.round(u.valToPos(Math.min(Math.max(time, window.from), window.to), 'x', true));
  const y = (value) => u.valToPos(Math.min(Math.max(value, bottom), top), 'y', true);
  u.ctx.save();
  for (const [name, boxes] of [['gap', gaps], ['bounds', bounds]]) {
    u.ctx.beginPath(); // one path, so that boxes that overlap are no darker
    for (const { from, to, low, high } of boxes) {
      const left = x(from - margin), upper = y(finite(high) ?? top);
      u.ctx.rect(left, upper, Math.max(x(to + margin) - left, 1), Math.max(y(finite(low) ?? bottom) - upper, 1));
    }
    u.ctx.fillStyle = color(name);
    u.ctx.fill();
  }
  u.ctx.restore();
}

function readout({ holes: { gaps, bounds }, readings, margin, step }, time) {
  const covers = ({ from, to }) => from - Math.max(margin, step / 2) <= time && time <= to + Math.max(margin, step / 2);
  const gap = gaps.find(covers), box = bounds.find(covers);
  if (gap || box) {
    const bound = (value, round) => (finite(value) === null ? null : short(value, round));
    const what = !gap ? `${moment(box.from)}: no value` : `${span(gap.from, gap.to)}: ${gap.open ? 'an unknown number of readings' : counted(gap.missing, 'reading')} missing`;
    return box ? `${what} · here ${between(bound(box.low, Math.floor), bound(box.high, Math.ceil))}` : what;
  }
  if (readings.length === 0) return HINT;
  const { time: at, count, low, mean, high } = readings.reduce((a, b) => (Math.abs(b.time - time) < Math.abs(a.time - time) ? b : a));
  return `${moment(at)}: ${count === 1 ? short(mean) : `${short(low)} to ${short(high)} in ${count} readings`}`;
}
