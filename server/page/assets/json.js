// JSON whose numbers keep their own digits: an int8 or a numeric does not fit a double.

export class Digits {
  /** @param {string} text */
  constructor(text) {
    this.text = text;
  }
}

/**
 * @typedef {null | boolean | string | Digits | Json[] | JsonObject} Json
 * @typedef {{[name: string]: Json | undefined}} JsonObject
 */

/** @type {(name: string, value: unknown, context?: {source?: string}) => unknown} */
const keepDigits = (_, value, context) => (typeof value === 'number' ? new Digits(context?.source ?? String(value)) : value);

/** @type {(json: string) => Json} */
export const parse = (json) => JSON.parse(json, keepDigits);

/**
 * Returns an object's members, and none of anything else.
 * @param {Json | undefined} value
 * @returns {JsonObject}
 */
export const members = (value) =>
  Object.assign(Object.create(null), typeof value === 'object' && !(value instanceof Digits) && !Array.isArray(value) ? value : null);

/** @type {(value: Json | undefined) => Json[]} */
export const items = (value) => (Array.isArray(value) ? value : []);

/** @type {(value: Json | undefined) => number | null} */
export const numberOf = (value) => (value instanceof Digits ? Number(value.text) : null);

/**
 * Writes JSON as jsonb does.
 * @param {Json | undefined} value
 * @returns {string}
 */
export function write(value = null) {
  if (value instanceof Digits) return value.text;
  if (Array.isArray(value)) return `[${value.map((item) => write(item)).join(', ')}]`;
  if (value === null || typeof value !== 'object') return JSON.stringify(value);
  return `{${Object.entries(value).map(([name, member]) => `${JSON.stringify(name)}: ${write(member)}`).join(', ')}}`;
}

/**
 * Gives a value as text, as ->> does.
 * @param {Json | undefined} value
 */
export const text = (value) => (typeof value === 'string' ? value : write(value));
