// Numbers and names, in words.

import { text } from './json.js';

/** @param {number} n */
export const count = (n) => n.toLocaleString('en-US');

/** @type {(n: number, noun: string) => string} */
export const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? '' : 's'}`;

/**
 * The server gives a share with four decimals, and 1 only if nothing is missing.
 * @param {number} share
 */
export const percent = (share) => (share === 1 ? '100%' : `${(share * 100).toFixed(2)}%`);

/**
 * Shortens a number with a long fraction to six digits, or two decimals. Math.floor or Math.ceil keeps a bound true.
 * @param {string} digits
 * @param {(n: number) => number} round
 */
export function short(digits, round = Math.round) {
  if (!/^-?\d{1,9}\.\d{7,}$/.test(digits) || Number(digits) === 0) return digits.replace(/^(-?\d+)\.0$/, '$1');
  const value = Number(digits), scale = 10 ** Math.max(2, 5 - Math.floor(Math.log10(Math.abs(value))));
  if (Number(value.toPrecision(6)) === value || !Number.isFinite(scale)) return String(value);
  return String(Number((round(value * scale) / scale).toPrecision(15)));
}

/**
 * Words a pair of bounds, of which either may be null or infinite.
 * @param {string | null} low
 * @param {string | null} high
 */
export function between(low, high) {
  /** @type {(bound: string | null, round: (n: number) => number) => string | null} */
  const word = (bound, round) => (bound === null || /^-?infinity$/i.test(bound) ? null : short(bound, round));
  const least = word(low, Math.floor), most = word(high, Math.ceil);
  if (least === null) return most === null ? 'unknown' : `at most ${most}`;
  if (most === null) return `at least ${least}`;
  return least === most ? least : `${least} to ${most}`;
}

/** @param {(string | null | undefined | false)[]} parts */
export const dotted = (parts) => parts.filter(Boolean).join(' · ');

/**
 * Names a channel by its key, or an alert's instance by its labels. A sender's empty column of other tags is left out.
 * @param {import('./json.js').JsonObject} key
 * @param {string[]} columns
 */
export const keyName = (key, columns = Object.keys(key)) =>
  dotted(columns.map((column) => `${column} ${text(key[column])}`).filter((part) => part !== 'other_tags {}'));

/** @param {number | null} missing */
export const missingCount = (missing) => `${missing === null ? 'an unknown number of readings' : counted(missing, 'reading')} missing`;
