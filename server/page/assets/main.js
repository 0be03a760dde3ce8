// What is shown is kept in the address's fragment, so a view can be linked to and Back undoes a zoom.

import { clearChannel, showChannel } from './channel.js';
import { markChosen, showCoverage, showNothing } from './coverage.js';
import { byId, element, Section, setOptions } from './dom.js';
import { DAY, HOUR, iso, SECOND, span } from './format.js';
import * as queries from './queries.js';
import { suggest } from './sql.js';

const LENGTHS = new Map([['1h', HOUR], ['6h', 6 * HOUR], ['24h', DAY], ['7d', 7 * DAY], ['30d', 30 * DAY]]);
const ALL = 'all';
const TYPING_PAUSE_MS = 250;

const coverageSection = new Section('coverage'), channelSection = new Section('channel');
// shown is what the coverage section has drawn, and for which settings.
let shown = null;

const setting = (name) => new URLSearchParams(location.hash.slice(1)).get(name);
const coverageSettings = () => JSON.stringify(['stream', 'range', 'search', 'page'].map(setting));

function change(changes) {
  const settings = new URLSearchParams(location.hash.slice(1));
  for (const [name, value] of Object.entries({ stream: shown?.stream.name, ...changes })) {
    if (value) settings.set(name, value);
    else settings.delete(name);
  }
  history.pushState(null, '', `#${settings}`);
  show();
}

/** A range is a length that ends now, all, or two times. A stream with nothing recent is shown whole. */
function windowOf(stream, range) {
  const [from, to] = (range ?? '').split('/').map(Date.parse);
  if (from < to) return { from, to };
  const now = Math.ceil(stream.now), heard = stream.last !== null;
  if (heard && (range === ALL || (!LENGTHS.has(range) && Math.abs(now - stream.last) > DAY))) {
    return { from: Math.floor(stream.first), to: Math.ceil(stream.last + (stream.period ?? SECOND)), choice: ALL };
  }
  const length = LENGTHS.has(range) ? range : '24h';
  return { from: now - LENGTHS.get(length), to: now, length, choice: length };
}

async function loadCoverage(signal) {
  const settings = coverageSettings(), streams = await queries.streams(signal);
  const chosen = streams.find(({ name }) => name === setting('stream')) ?? streams.toSorted((a, b) => b.readings - a.readings)[0];
  setOptions(byId('stream'), streams.map(({ name }) => name), chosen?.name);
  if (!chosen) {
    showNothing('There are no streams yet. Run CREATE STREAM below, or load a file with lacuna import.');
    channelSection.node.hidden = true;
    return;
  }
  const stream = await queries.describe(signal, chosen), window = windowOf(stream, setting('range'));
  for (const button of byId('ranges').children) button.ariaPressed = String(button.value === window.choice);
  byId('window').textContent = `${span(window.from, window.to)} ${Intl.DateTimeFormat().resolvedOptions().timeZone}`;
  const search = setting('search') ?? '', page = Math.max(parseInt(setting('page')) || 0, 0);
  if (document.activeElement !== byId('search')) byId('search').value = search;
  byId('search').hidden = stream.key.length === 0;
  const worst = await showCoverage(signal, stream, window, { search, page }, (channel) => {
    change({ channel });
    channelSection.node.scrollIntoView({ block: 'nearest', behavior: 'smooth' });
  });
  shown = { settings, stream, window, page, worst };
  loadChannel();
}

function loadChannel() {
  const { stream, window } = shown, channel = setting('channel') ?? shown.worst;
  const measure = stream.measures.find((name) => name === setting('measure')) ?? stream.measures[0];
  const zoom = (from, to) => change({ channel, range: `${iso(from)}/${iso(Math.max(to, from + 1))}`, page: null });
  markChosen(channel);
  suggest(stream, window, measure);
  channelSection.node.hidden = !channel;
  if (!channel) return;
  channelSection.run((signal) => showChannel(signal, stream, window, channel, measure, zoom).catch((error) => {
    if (!signal.aborted) clearChannel(); // or the last channel's plot would pass for this one's
    throw error;
  }));
}

function show() {
  if (shown?.settings === coverageSettings() && !coverageSection.busy) loadChannel();
  else coverageSection.run(loadCoverage);
}

byId('ranges').append(...[...LENGTHS.keys(), ALL].map((range) => element('button', { value: range, onclick: () => change({ range, page: null }) }, range)));
byId('stream').onchange = ({ target }) => change({ stream: target.value, range: null, search: null, page: null, channel: null, measure: null });
byId('measure').onchange = ({ target }) => change({ measure: target.value });
byId('worse').onclick = () => change({ page: shown.page - 1 });
byId('better').onclick = () => change({ page: shown.page + 1 });
byId('refresh').onclick = () => coverageSection.run(loadCoverage);
let typing;
byId('search').oninput = ({ target }) => {
  clearTimeout(typing);
  typing = setTimeout(change, TYPING_PAUSE_MS, { search: target.value, page: null, channel: null });
};
addEventListener('popstate', show);
matchMedia('(prefers-color-scheme: dark)').onchange = show;
coverageSection.run(loadCoverage);
