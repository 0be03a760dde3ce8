// Times are milliseconds since 1970, and are shown in the browser's zone.

export const SECOND = 1000, MINUTE = 60 * SECOND, HOUR = 60 * MINUTE, DAY = 24 * HOUR;

export const iso = (time) => new Date(time).toISOString();

const local = (time) => iso(time - new Date(time).getTimezoneOffset() * MINUTE);
export const date = (time) => local(time).slice(0, 10);
export const clock = (time) => local(time).slice(11, 19);
export const moment = (time) => `${date(time)} ${clock(time)}`;
export const span = (from, to) => `${moment(from)} to ${date(from) === date(to) ? clock(to) : moment(to)}`;

export const count = (n) => n.toLocaleString('en-US');
export const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? '' : 's'}`;

/** Rounds down, so that only what lacks nothing is 100%. */
export const percent = (share) => `${(Math.floor(share * 1000 + 1e-9) / 10).toFixed(share === 1 ? 0 : 1)}%`;

/** Keeps six digits and the whole integer part. Math.floor or Math.ceil keeps a bound true. */
export function short(value, round = Math.round) {
  if (!Number.isFinite(value) || Number.isInteger(value) || +value.toPrecision(6) === value) return String(value);
  const scale = 10 ** Math.max(2, 5 - Math.floor(Math.log10(Math.abs(value))));
  return Number.isFinite(scale) ? String(+(round(value * scale) / scale).toPrecision(15)) : String(value);
}

/** Words a pair of bounds, of which either may be null. */
export function between(low, high) {
  if (low === null) return high === null ? 'any value' : `at most ${high}`;
  return high === null ? `at least ${low}` : `${low} to ${high}`;
}

export function duration(length) {
  const [unit, name] = [[DAY, 'd'], [HOUR, 'h'], [MINUTE, 'min'], [SECOND, 's']].find(([unit]) => length >= unit) ?? [1, 'ms'];
  return `${+(length / unit).toFixed(1)} ${name}`;
}

/** Gives a value from parseExactly as text. */
export const text = (value) => (typeof value === 'string' ? value : JSON.stringify(value));

/** Parses JSON, keeping each number's own digits where the browser can: an int8 does not fit a double. */
export const parseExactly = (json) =>
  JSON.parse(json, (_, value, context) => (typeof value === 'number' && context ? JSON.rawJSON(context.source) : value));

/** Names a channel by its key, an object from parseExactly. */
export const channelName = (key, columns = Object.keys(key)) => columns.map((column) => `${column} ${text(key[column])}`).join(' · ');

const TICK_STEPS = [
  ...[1, 2, 5, 10, 30].flatMap((n) => [n * SECOND, n * MINUTE]),
  ...[1, 3, 6, 12].map((n) => n * HOUR),
  ...[1, 2, 7, 14, 30, 90, 180, 365, 3650].map((n) => n * DAY),
].sort((a, b) => a - b);

/** Returns round times in a window, as many as have room in so many pixels. */
export function ticks({ from, to }, pixels) {
  const step = TICK_STEPS.find((step) => ((to - from) / step) * 90 <= pixels) ?? to - from;
  const offset = new Date(from).getTimezoneOffset() * MINUTE;
  const times = [];
  for (let time = Math.ceil((from - offset) / step) * step + offset; time < to; time += step) {
    times.push(step < DAY ? time : new Date(time + 12 * HOUR).setHours(0, 0, 0, 0));
  }
  return times;
}

export const tickLabel = (time) => (clock(time) === '00:00:00' ? date(time) : clock(time).replace(/:00$/, ''));
