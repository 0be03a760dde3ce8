// The picture of coverage: a strip for each channel, worst first.

import { byId, element } from './dom.js';
import { channelName, count, counted, parseExactly, percent, span, tickLabel, ticks } from './format.js';
import * as queries from './queries.js';

export const PAGE_CHANNELS = 20;
const MOST_CELLS = 288;
const PIXELS_PER_CELL = 3.5;

export const nameOf = (stream, channel) => channelName(parseExactly(channel), stream.key) || stream.name;

/** Draws one page of channels, and returns the worst of them. */
export async function showCoverage(signal, stream, window, { search, page }, choose) {
  const offset = page * PAGE_CHANNELS;
  const channels = await queries.worstChannels(signal, stream, window, stream.key.length ? search : '', PAGE_CHANNELS, offset);
  if (channels.length === 0) return showNothing(search ? 'No channel matches.' : 'No channels to show.');
  const cells = await queries.cells(signal, stream, window, cellCount(stream, window, channels), channels.map(({ channel }) => channel));
  const byPlace = Map.groupBy(cells, ({ place }) => place);
  const axis = element('div', { className: 'axis' });
  byId('strips').replaceChildren(...channels.map((row, i) => strip(stream, window, row, byPlace.get(i + 1) ?? [], choose)), axis);
  for (const time of ticks(window, axis.clientWidth)) {
    const label = axis.appendChild(element('span', {}, tickLabel(time)));
    label.style.left = `${(100 * (time - window.from)) / (window.to - window.from)}%`;
  }

  const totals = channels[0];
  const received = `${counted(totals.all_received, 'reading')} received`;
  byId('summary').textContent = stream.log && totals.incomplete === 0
    ? `${received} · declared complete, so silence is no gap`
    : `${count(totals.incomplete)} of ${counted(totals.channels, 'channel')} with gaps, worst first · ${received} · ${count(totals.all_missing)} missing`;
  byId('pager').hidden = totals.channels <= PAGE_CHANNELS;
  byId('position').textContent = `${count(offset + 1)} to ${count(offset + channels.length)} of ${count(totals.channels)}`;
  byId('worse').disabled = page === 0;
  byId('better').disabled = offset + channels.length >= totals.channels;
  return channels[0].channel;
}

export function showNothing(message) {
  byId('strips').replaceChildren(element('p', { className: 'empty' }, message));
  byId('summary').textContent = '';
  byId('pager').hidden = true;
}

export function markChosen(channel) {
  for (const node of document.querySelectorAll('.strip')) node.ariaPressed = String(node.value === channel);
}

/** Cells shorter than the period would be mostly empty, and narrow ones would hide their gaps. */
function cellCount(stream, { from, to }, channels) {
  const slots = stream.period ? Math.floor((to - from) / stream.period) : Math.max(...channels.map((row) => row.received + row.missing));
  return Math.max(Math.min(slots, MOST_CELLS, Math.floor(byId('strips').clientWidth / PIXELS_PER_CELL)), 1);
}

function describeSlots({ received, missing, exact }) {
  if (exact && received + missing === 0) return 'nothing expected';
  return `${count(received)} received, ${count(missing)}${exact ? '' : ' or more'} missing`;
}

function strip(stream, { from, to }, row, cells, choose) {
  const name = nameOf(stream, row.channel), width = (to - from) / cells.length;
  const drawn = cells.map((slots, i) => {
    const cell = element('i', { title: `${span(from + i * width, from + (i + 1) * width)}\n${describeSlots(slots)}` });
    if (slots.received + slots.missing > 0) cell.classList.add(slots.missing > 0 ? 'missing' : 'received');
    if (slots.missing > 0) cell.style.setProperty('--share', `${(100 * slots.missing) / (slots.received + slots.missing)}%`);
    cell.classList.toggle('inexact', !slots.exact);
    return cell;
  });
  const known = row.coverage === null ? '' : percent(row.coverage);
  return element('button', { className: 'strip', value: row.channel, onclick: () => choose(row.channel) },
    element('span', { className: 'name', title: name }, name),
    element('span', { className: 'cells', ariaHidden: 'true' }, drawn),
    element('span', { className: 'share', title: describeSlots(row) }, row.exact ? known || '–' : known ? `≤ ${known}` : 'silent'));
}
