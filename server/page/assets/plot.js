// A plot of values and bounds. uPlot draws the axes and the line; pointer.js follows the mouse, touch and keys.

import { element, find } from './dom.js';
import { followPointer } from './pointer.js';
import { tickLabel, ticks } from './time.js';

/**
 * @import { Span } from './time.js'
 * @typedef {{time: number, low?: number, mean?: number, high?: number}} Point One with no values breaks the line.
 * @typedef {Span & {low: number, high: number}} Box What is not known, and its bounds. A side with no bound is infinite.
 * @typedef {Span & {lane: number, color: string}} Mark A bar above the plot.
 * @typedef {object} Picture
 * @property {Span} window
 * @property {Point[]} points in order of time
 * @property {Box[]} boxes
 * @property {Mark[]} [marks]
 * @property {number | undefined} [level] a value to rule a line at
 * @property {string[]} [labels] names for the whole numbers, if the plot is not over time
 * @property {(time: number, steps: number) => number} move where the arrow keys lead
 * @property {(time: number) => void} point
 * @property {(window: Span) => void} zoom
 */

const HEIGHT = 250, LANE = 8;
// Bounds further from the values than this many times their spread would flatten the line, and are cut off.
const FURTHEST_BOUND = 12;

/** @param {string} name */
const color = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

export class Plot {
  #frame;
  #pointer;
  #unknown = element('p', { className: 'unknown' });
  /** @type {import('uplot') | undefined} */
  #plot;
  /** @type {Picture | undefined} */
  #picture;

  /** @param {HTMLElement} card has the plot's frame, and its buttons */
  constructor(card) {
    this.#frame = find('.plot', HTMLElement, card);
    this.#frame.append(this.#unknown);
    this.#pointer = followPointer(this.#frame, find('.zoom', HTMLElement, card));
    new ResizeObserver(() => requestAnimationFrame(() => this.#plot?.width !== this.#frame.clientWidth && this.#render())).observe(this.#frame);
    matchMedia('(prefers-color-scheme: dark)').addEventListener('change', () => this.#render());
  }

  /** @param {Picture} picture */
  draw(picture) {
    this.#picture = picture;
    this.#render();
  }

  #render() {
    const picture = this.#picture, width = this.#frame.clientWidth;
    if (!picture || width === 0) return;
    const { window, points, boxes, labels } = picture, range = valueRange(picture);
    const axis = { stroke: color('quiet'), font: '12px system-ui, sans-serif', grid: { stroke: color('rule'), width: 1 }, ticks: { show: false } };
    const edge = { width: 0, stroke: 'transparent', points: { show: false } };
    /** @param {'low' | 'mean' | 'high'} field */
    const values = (field) => points.map((point) => (Number.isFinite(point[field]) ? point[field] : null));
    this.#unknown.textContent = range ? '' : boxes.length > 0 ? 'Unknown: there is no value here, and nothing bounds one.' : 'There is no value in this time.';
    this.#plot?.destroy();
    this.#plot = new uPlot({
      width,
      height: HEIGHT,
      padding: [2 * LANE + 4, 8, 0, range ? 0 : 8],
      pxAlign: false,
      legend: { show: false },
      cursor: { show: false },
      select: { show: false, left: 0, top: 0, width: 0, height: 0 },
      scales: { x: { time: false, range: () => [window.from, window.to] }, y: { range: () => range ?? [0, 1] } },
      axes: [
        { ...axis, size: 26, grid: { show: false }, splits: () => (labels ? places(window, width) : ticks(window, width - 50)),
          values: (_, times) => times.map((time) => (labels ? labels[time] ?? '' : tickLabel(time))) },
        { ...axis, show: range !== null, size: axisWidth, values: (_, splits) => splits.map((value) => String(Number(value.toPrecision(12)))) },
      ],
      series: [{}, edge, edge, { stroke: color('line'), width: labels ? 0 : 1.5, points: { size: labels ? 8 : 5, fill: color('line'), show: true, filter: labels ? null : markedPoints } }],
      bands: [{ series: [2, 1], fill: color('spread') }],
      hooks: { drawAxes: [(u) => shade(u, picture, range)] },
    }, [points.map(({ time }) => time), values('low'), values('high'), values('mean')], this.#frame);
    this.#pointer(picture, this.#plot.over);
  }
}

/** @type {(plot: unknown, labels: string[] | null) => number} */
const axisWidth = (_, labels) => 18 + 7 * Math.max(3, ...(labels ?? []).map((label) => label?.length ?? 0));

/** @type {(window: Span, pixels: number) => number[]} */
function places({ from, to }, pixels) {
  const step = Math.ceil(((to - from) * 90) / pixels);
  return Array.from({ length: Math.ceil((to - Math.ceil(from)) / step) }, (_, i) => Math.ceil(from) + i * step);
}

/**
 * Every point gets a dot if there is room, and otherwise those that no line reaches.
 * @type {(plot: import('uplot'), series: number) => number[]}
 */
function markedPoints(u, series) {
  const values = Array.from(u.data[series] ?? []), roomy = values.length * 10 < u.width;
  return [...values.keys()].filter((i) => roomy || (values[i - 1] ?? values[i + 1] ?? null) === null);
}

/** @param {{low?: number, high?: number}[]} parts */
function extremes(parts) {
  const values = parts.flatMap(({ low = NaN, high = NaN }) => [low, high]).filter(Number.isFinite);
  return { least: values.reduce((a, b) => Math.min(a, b), Infinity), most: values.reduce((a, b) => Math.max(a, b), -Infinity) };
}

/**
 * Returns null if there is no number to give the axis a scale.
 * @param {Picture} picture
 * @returns {[number, number] | null}
 */
function valueRange({ window, points, boxes, level = NaN }) {
  const values = extremes(points.filter(({ time }) => window.from <= time && time <= window.to));
  const visible = boxes.filter(({ from, to }) => from <= window.to && window.from <= to), bounds = extremes(visible);
  const { least, most } = values.least <= values.most ? values : bounds;
  if (least > most) return null;
  const spread = most - least || Math.abs(most) / 10 || 1, reach = extremes([...visible, { low: least, high: most }, { low: level }]);
  const bottom = least - reach.least <= FURTHEST_BOUND * spread ? reach.least : least - spread / 4;
  const top = reach.most - most <= FURTHEST_BOUND * spread ? reach.most : most + spread / 4;
  const padding = (top - bottom || spread) / 15;
  return [bottom - padding, top + padding];
}

/** @type {(plot: import('uplot'), picture: Picture, range: [number, number] | null) => void} */
function shade({ ctx, bbox }, { window, boxes, marks = [], level }, range) {
  const [bottom, top] = range ?? [0, 1], pixel = devicePixelRatio;
  /** @type {(share: number) => number} */
  const clamp = (share) => Math.min(Math.max(share, 0), 1);
  /** @type {(time: number) => number} */
  const x = (time) => Math.round(bbox.left + bbox.width * clamp((time - window.from) / (window.to - window.from)));
  /** @type {(value: number) => number} */
  const y = (value) => bbox.top + bbox.height * clamp((top - value) / (top - bottom));
  /** @type {<T extends Span>(name: string, parts: T[], rows: (part: T) => [number, number]) => void} */
  const paint = (name, parts, rows) => {
    ctx.beginPath(); // one path, so that parts that overlap are no darker
    for (const part of parts.filter(({ from, to }) => from <= window.to && window.from <= to)) {
      const [upper, lower] = rows(part);
      ctx.rect(x(part.from), upper, Math.max(x(part.to) - x(part.from), pixel), Math.max(lower - upper, pixel));
    }
    ctx.fillStyle = color(name);
    ctx.fill();
  };
  ctx.save();
  // Stripes for losses that are thinner than a pixel would hide the rest, so those are ticks along the bottom.
  const { thin = [], wide = [] } = Object.groupBy(boxes, ({ from, to }) => ((to - from) * bbox.width < (window.to - window.from) * pixel ? 'thin' : 'wide'));
  paint('gap', wide, () => [y(top), y(bottom)]);
  paint('bounds', thin, () => [y(bottom) - LANE * pixel, y(bottom)]);
  paint('bounds', boxes.filter(({ low, high }) => Number.isFinite(low) || Number.isFinite(high)), ({ low, high }) => [y(high), y(low)]);
  for (const [name, alike] of Map.groupBy(marks, (mark) => mark.color)) paint(name, alike, ({ lane }) => [lane * LANE * pixel, (lane * LANE + LANE - 2) * pixel]);
  if (range && level !== undefined && bottom < level && level < top) paint('episode', [window], () => [y(level), y(level)]);
  ctx.restore();
}
