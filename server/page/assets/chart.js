// A plot of an answer: one column with its bounds, over the answer's time column or else row by row.

import { NUMBER_TYPE } from './catalog.js';
import { byId, element, fill, find, quiet } from './dom.js';
import { dotted } from './format.js';
import { items, numberOf, text } from './json.js';
import { Plot } from './plot.js';
import { describeValue, TIME_TYPE } from './results.js';

/** @import { Answer, Column, Row } from './answer.js' */

const MOST_SERIES = 1000;

const card = byId('chart'), plot = new Plot(card), frame = find('.plot', HTMLElement, card), readout = find('.readout', HTMLElement, card);
const columnField = find('#chart-column', HTMLSelectElement), seriesField = find('#chart-series', HTMLSelectElement);

/** @param {Answer} answer */
export const canPlot = (answer) => answer.columns.some(({ type }) => NUMBER_TYPE.test(type));

/**
 * A time with no zone is placed where the page's clock shows it, so that the axis reads as the table does.
 * @param {import('./json.js').Json | undefined} value
 */
const timeOf = (value) => Date.parse(text(value).replace(/^[\d-]{10}$/, '$&T00:00'));

/** @type {(columns: Column[], row: Row) => string} */
const nameOf = (columns, row) => dotted(columns.map(({ name, index }) => `${name} ${text(row.values[index])}`));

/**
 * The first columns tell series apart, as many as it takes for each to have one row at a time.
 * @type {(answer: Answer, time: Column) => Column[]}
 */
function seriesColumns(answer, time) {
  const others = answer.columns.filter((column) => column !== time), rows = answer.rows();
  const most = others.findLastIndex(({ type }) => NUMBER_TYPE.test(type));
  for (let n = 0; n < most; n++) {
    if (new Set(rows.map((row) => nameOf([time, ...others.slice(0, n)], row))).size === rows.length) return others.slice(0, n);
  }
  return others.slice(0, most);
}

/**
 * @param {Answer} answer
 * @param {boolean} fresh whether it is not the answer that was last plotted
 */
export function showChart(answer, fresh) {
  const time = answer.columns.find(({ type }) => TIME_TYPE.test(type)), naming = time ? seriesColumns(answer, time) : [];
  const numeric = answer.columns.filter((column) => NUMBER_TYPE.test(column.type) && !naming.includes(column));
  const series = Map.groupBy(answer.rows(), (row) => nameOf(naming, row)), names = [...series.keys()];
  const usual = !time && numeric[0] === answer.columns[0] && numeric.length > 1 ? 1 : 0;
  const [chosenColumn, chosenSeries] = fresh ? [usual, ''] : [Math.max(columnField.selectedIndex, 0), seriesField.value];
  columnField.replaceChildren(...numeric.map(({ name }, i) => new Option(name, String(i), false, i === chosenColumn)));
  seriesField.replaceChildren(...names.slice(0, MOST_SERIES).map((name) => new Option(name, name, false, name === chosenSeries)));
  seriesField.hidden = naming.length === 0;
  byId('chart-note').textContent = dotted([!answer.isWhole && 'Only the first rows are plotted', names.length > MOST_SERIES && 'Only the first 1,000 series are offered']);
  columnField.onchange = seriesField.onchange = () => showChart(answer, false);
  const column = numeric[columnField.selectedIndex];
  if (column) draw(answer, series.get(seriesField.value) ?? [], time, column);
}

/** @type {(answer: Answer, rows: Row[], time: Column | undefined, column: Column) => void} */
function draw(answer, rows, time, column) {
  const placed = rows.map((row, i) => ({ row, x: time ? timeOf(row.values[time.index] ?? items(answer.boundsOf(row)[time.boundsName])[0]) : i }))
    .filter(({ x }) => Number.isFinite(x)).sort((a, b) => a.x - b.x);
  const steps = placed.slice(1).map(({ x }, i) => x - (placed[i]?.x ?? x)).filter(Boolean).sort((a, b) => a - b);
  const half = (steps[steps.length >> 1] ?? (time ? 60_000 : 1)) * (time ? 0.5 : 0.3), margin = time ? half : 0.5;
  const whole = { from: (placed[0]?.x ?? 0) - margin, to: (placed.at(-1)?.x ?? 0) + margin }, first = answer.columns[0] ?? column;
  /** @param {number} x */
  const nearest = (x) => placed.reduce((best, each, i) => (Math.abs(each.x - x) < Math.abs((placed[best]?.x ?? 0) - x) ? i : best), 0);
  /** @type {import('./plot.js').Picture} */
  const picture = {
    window: whole,
    points: placed.map(({ row, x }) => {
      const mean = numberOf(row.values[column.index]) ?? NaN;
      return { time: x, low: mean, mean, high: mean };
    }),
    boxes: placed.flatMap(({ row, x }) => {
      const bounds = answer.boundsOf(row)[column.boundsName], [low, high] = items(bounds).map(numberOf);
      return bounds || answer.labelOf(row) === 'candidate' ? [{ from: x - half, to: x + half, low: low ?? -Infinity, high: high ?? Infinity }] : [];
    }),
    ...(time ? {} : { labels: rows.map((row, i) => (first === column ? String(i + 1) : text(row.values[first.index]))) }),
    move: (x, by) => placed[Math.min(Math.max(nearest(x) + by, 0), placed.length - 1)]?.x ?? x,
    point: (x) => {
      const row = placed[nearest(x)]?.row;
      if (!row) return;
      const parts = [...new Set([time ?? first, column])].map(({ name, index, boundsName, type }) =>
        element('span', {}, `${name} `, describeValue(row.values[index], answer.boundsOf(row)[boundsName], type), ' '));
      fill(readout, parts, quiet(answer.labelOf(row)));
      frame.ariaValueText = readout.textContent;
    },
    zoom: ({ from, to }) => {
      const window = { from: Math.max(from, whole.from), to: Math.min(to, whole.to) };
      if (window.to - window.from >= half) plot.draw({ ...picture, window });
    },
  };
  readout.textContent = 'Point at the plot, or use the arrow keys on it, for its figures.';
  plot.draw(picture);
}
