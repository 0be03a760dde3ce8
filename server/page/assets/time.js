// A time is milliseconds since 1970. The page shows every time in the browser's zone.

/** @typedef {{from: number, to: number}} Span */

export const SECOND = 1000, MINUTE = 60 * SECOND, HOUR = 60 * MINUTE, DAY = 24 * HOUR;
export const ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

/** @param {number} time */
const offsetOf = (time) => -new Date(time).getTimezoneOffset() * MINUTE;

/** @param {number} time */
const local = (time) => new Date(Math.floor(time) + offsetOf(time)).toISOString();

/** @param {number} time */
const date = (time) => local(time).slice(0, -14);

/** @param {number} time */
const clock = (time) => local(time).slice(-13, -1).replace('.000', '');

/** @param {number} time */
function offsetText(time) {
  const offset = offsetOf(time);
  return (offset < 0 ? '-' : '+') + new Date(Math.abs(offset)).toISOString().slice(11, 19).replace(/(:00)+$/, '');
}

/**
 * A time in the hour that comes twice, when clocks go back, has its offset.
 * @param {number} time
 */
function ambiguity(time) {
  const shift = offsetOf(time - DAY) - offsetOf(time + DAY);
  return shift > 0 && [time - shift, time + shift].some((other) => local(other) === local(time)) ? offsetText(time) : '';
}

/** @param {number} time */
export const moment = (time) => `${date(time)} ${clock(time)}${ambiguity(time)}`;

/** @param {number} time */
export const toTheSecond = (time) => moment(Math.floor(time / SECOND) * SECOND);

/** @param {Span} span */
export function spanText({ from, to }) {
  if (moment(from) === moment(to)) return moment(from);
  return `${moment(from)} to ${date(from) === date(to) ? clock(to) + ambiguity(to) : moment(to)}`;
}

/**
 * Rewrites the times with an offset in a text from the server. They keep all their digits and get the
 * page's offset, so they can be copied into SQL.
 * @param {string} text
 */
export const rezone = (text) => text.replace(/\b(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(\.\d+)?([+-]\d\d)(:\d\d)?(?![:\d]| BC)/g,
  (_, day, time, fraction = '', hours, minutes = ':00') => {
    const at = Date.parse(`${day}T${time}${hours}${minutes}`);
    return `${date(at)} ${clock(at)}${fraction}${offsetText(at)}`;
  });

/**
 * Reads a typed time, which is in the page's zone unless it has an offset.
 * @param {string} typed
 */
export function parseMoment(typed) {
  const parts = /^(\d{4}-\d\d-\d\d)(?:[T ]+(\d\d?):(\d\d)(?::(\d\d)(\.\d+)?)?)? ?(Z|UTC|[+-]\d\d(?::?\d\d)?)?$/i.exec(typed.trim());
  const [, day, hour = '0', minute = '00', second = '00', fraction = '', zone = ''] = parts ?? [];
  const written = `${day}T${hour.padStart(2, '0')}:${minute}:${second}`, offset = /^[+-]/.test(zone) ? zone.replace(/^(...):?(..)?$/, (_, h, m = '00') => `${h}:${m}`) : 'Z';
  const time = Date.parse(written + fraction + (zone && offset));
  // Date.parse takes 30 February, and an hour that the clocks skipped.
  if (Number.isNaN(time) || !(zone ? new Date(`${written}Z`).toISOString() : local(time)).startsWith(written)) {
    throw new Error(`"${typed}" is not a time${parts ? ` in ${ZONE}` : ''}. Write it as 2024-05-01, 2024-05-01 12:00 or 2024-05-01 12:00:00+02.`);
  }
  return time;
}

/** @type {[number, string][]} */
const UNITS = [[DAY, 'd'], [HOUR, 'h'], [MINUTE, 'min'], [SECOND, 's'], [1, 'ms']];

/**
 * Words a length of time in its largest units, rounded down.
 * @param {number} length
 * @param {number} units
 */
export function duration(length, units = 2) {
  const largest = UNITS.findIndex(([unit]) => length >= unit);
  if (largest < 0) return length > 0 ? `${length} ms` : '0 s';
  return dropZeros(UNITS.slice(largest, largest + units).map(([unit, name], i) =>
    `${Math.floor((length % (i === 0 ? Infinity : UNITS[largest + i - 1]?.[0] ?? 1)) / unit)} ${name}`));
}

/** @param {string[]} parts */
const dropZeros = (parts) => parts.filter((part) => !part.startsWith('0 ')).join(' ');

/** @param {number} length */
export const exactDuration = (length) => duration(length, UNITS.length);

const ROUND_STEPS = [
  ...[1, 2, 5, 10, 20, 50, 100, 200, 500], ...[1, 2, 5, 10, 15, 30].flatMap((n) => [n * SECOND, n * MINUTE]),
  ...[1, 2, 3, 6, 12].map((n) => n * HOUR), ...[1, 2, 7, 14, 30, 90, 180, 365, 730, 3650].map((n) => n * DAY),
].sort((a, b) => a - b);

/**
 * Returns the shortest round step that cuts a span into at most so many parts.
 * @param {Span} span
 * @param {number} parts
 */
export const roundStep = ({ from, to }, parts) => ROUND_STEPS.find((step) => step * parts >= to - from) ?? Math.ceil((to - from) / parts / DAY) * DAY;

/**
 * Returns round times in a span, as many as have room in so many pixels.
 * @param {Span} span
 * @param {number} pixels
 */
export function ticks(span, pixels) {
  const step = roundStep(span, Math.max(pixels / 90, 1)), offset = offsetOf(span.from), times = [];
  for (let time = Math.ceil((span.from + offset) / step) * step - offset; time < span.to; time += step) {
    times.push(step < DAY ? time : new Date(time + 12 * HOUR).setHours(0, 0, 0, 0));
  }
  const room = (30 / pixels) * (span.to - span.from); // or a label would be cut at the edge
  return times.filter((time) => span.from + room < time && time < span.to - room);
}

/** @param {number} time */
export const tickLabel = (time) => (clock(time) === '00:00:00' ? date(time) : clock(time).replace(/:00$/, ''));

/**
 * Writes a span as the address holds it.
 * @param {Span} span
 */
export const rangeText = ({ from, to }) => [Math.floor(from), Math.ceil(to)].map((time) => new Date(time).toISOString()).join('/');

/**
 * Returns a span that shows another with its surroundings.
 * @param {Span} span
 */
export function around({ from, to }) {
  const margin = Math.max((to - from) / 2, 5 * MINUTE);
  return { from: Math.floor((from - margin) / MINUTE) * MINUTE, to: Math.ceil((to + margin) / MINUTE) * MINUTE };
}

/**
 * Writes a time for a statement that the user will read.
 * @param {number} time
 */
export const stamp = (time) => `${date(time)} ${clock(time)}${offsetText(time)}`;
