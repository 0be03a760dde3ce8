// The view of one stream: which stream and which time it is about, and what is wrong with it now.

import { change, link, setting } from './address.js';
import { declarations, Stream } from './catalog.js';
import { showChannel } from './channel.js';
import { markChosen, showCoverage } from './coverage.js';
import { byId, element, fill, find, messageOf, setOptions } from './dom.js';
import { suggest } from './editor.js';
import { count, counted } from './format.js';
import { showGaps } from './gaps.js';
import { Panel } from './panel.js';
import { queryRow } from './server.js';
import { sql } from './sql.js';
import { DAY, duration, HOUR, moment, parseMoment, rangeText, SECOND, toTheSecond } from './time.js';

/**
 * What all the panels of the view are about. Length is set if the window ends at the present.
 * @typedef {{stream: Stream, window: import('./time.js').Span, length?: string, now: number}} Scene
 */

const LENGTHS = new Map([['1h', HOUR], ['6h', 6 * HOUR], ['24h', DAY], ['7d', 7 * DAY], ['30d', 30 * DAY]]);
// A window ends at the present, unless it is asked to end with the readings or at a time.
const ALL = 'all', READINGS = 'readings', USUAL = '24h';

const panel = new Panel('stream'), chooser = find('#stream-name', HTMLSelectElement);
const fromField = find('#from', HTMLInputElement), toField = find('#to', HTMLInputElement);

/** @type {{settings: string, scene: Scene} | null} */
let current = null;

/** @param {boolean} afresh */
export function showStream(afresh) {
  const settings = JSON.stringify([setting('stream'), setting('range')]);
  if (!afresh && current?.settings === settings) return void showPanels(current.scene);
  current = null;
  void panel.load(setting('stream') ?? '', async (signal) => {
    const scene = await readScene(signal);
    current = { settings: JSON.stringify([setting('stream'), setting('range')]), scene };
    void showPanels(scene);
  });
}

/** @param {Scene} scene */
async function showPanels(scene) {
  const first = showCoverage(scene), channel = setting('channel') ?? (await first);
  if (current?.scene !== scene || (setting('channel') ?? channel) !== channel || first !== showCoverage(scene)) return;
  const measure = setting('measure') ?? scene.stream.measures[0];
  markChosen(channel);
  suggest(scene, measure && scene.stream.measures.includes(measure) ? measure : undefined);
  showChannel(scene, channel, measure);
  showGaps(scene, channel);
}

/**
 * @param {AbortSignal} signal
 * @returns {Promise<Scene>}
 */
async function readScene(signal) {
  const streams = await declarations(signal), name = setting('stream');
  const declared = name === null ? streams.toSorted((a, b) => (b.readings ?? 0) - (a.readings ?? 0))[0] : streams.find((each) => each.name === name);
  setOptions(chooser, streams.map((each) => each.name), declared?.name);
  if (!declared) throw new Error(name === null ? 'There are no streams yet. Drop a file on this page, or run CREATE STREAM.' : `There is no stream ${name}.`);
  // A link or a reload must not lead to whichever stream is the largest by then.
  if (name === null) history.replaceState(null, '', link({ ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))), stream: declared.name }));
  const stream = await Stream.read(signal, declared), { first, last } = await stream.extent(signal), now = Math.ceil(declared.now / SECOND) * SECOND;
  const range = setting('range') ?? USUAL, length = LENGTHS.get(range);
  const start = Math.floor(first ?? now - DAY), end = last === null ? now : Math.ceil(last + (declared.period ?? SECOND));
  const named = new Map([[ALL, [Math.min(start, now - SECOND), now]], [READINGS, [start, end]]]);
  const [from = NaN, to = NaN] = length ? [now - length, now] : named.get(range) ?? range.split('/').map(Date.parse);
  if (!(from < to)) throw new Error(`The range ${range} is neither two times in order nor one of the buttons.`);

  for (const button of byId('ranges').children) button.ariaPressed = String(button.getAttribute('value') === range);
  fromField.value = moment(from);
  toField.value = moment(to);
  byId('date-problem').textContent = '';
  void warn(stream, last, from);
  return { stream, window: { from, to }, now: declared.now, ...(length ? { length: range } : {}) };
}

const warning = new Panel('warning');

/**
 * Says what is wrong at present, whatever time is shown.
 * @type {(stream: Stream, last: number | null, from: number) => Promise<void>}
 */
const warn = (stream, last, from) => warning.load(stream.name, async (signal) => {
  const { channels, now } = stream.declared;
  /** @type {{silent: number}} */
  const { silent } = await queryRow(signal, sql`SELECT count(*) AS silent FROM lacuna.silent_channels WHERE stream = ${stream.name}`);
  const quiet = last !== null && (silent === channels || last < from);
  fill(byId('warning-text'),
    silent > 0 && `${count(silent)} of ${counted(channels, 'channel')} ${silent === 1 ? 'is' : 'are'} silent now. `,
    quiet && `Nothing has arrived for ${duration(Math.floor((now - last) / SECOND) * SECOND)}, since ${toTheSecond(last)}. `,
    quiet && last < from && element('a', { href: link({ stream: stream.name, range: READINGS }) }, 'Show its readings'));
});

byId('ranges').append(...[...LENGTHS.keys(), ALL].map((range) => element('button', { type: 'button', value: range, onclick: () => change({ range }) }, range)));

chooser.onchange = () => change({ stream: chooser.value, search: null, channel: null, measure: null, episodes: null });

byId('dates').onsubmit = (event) => {
  event.preventDefault();
  try {
    const from = parseMoment(fromField.value), to = parseMoment(toField.value);
    if (from >= to) throw new Error('The start must come before the end.');
    byId('date-problem').textContent = '';
    change({ range: rangeText({ from, to }) });
  } catch (error) {
    byId('date-problem').textContent = messageOf(error);
  }
};
