// Writes SQL. Whatever is put into a template becomes a literal, unless it is SQL already.

/** @typedef {SQL | string | number} Part */

export class SQL {
  /** @param {string} text */
  constructor(text) {
    this.text = text;
  }
}

/** @param {Part} part */
function write(part) {
  if (part instanceof SQL) return part.text;
  if (typeof part === 'number' && Number.isFinite(part)) return part < 0 ? `(${part})` : String(part);
  const quoted = `'${String(part).replaceAll("'", "''")}'`;
  return quoted.includes('\\') ? `E${quoted.replaceAll('\\', '\\\\')}` : quoted;
}

/**
 * @param {TemplateStringsArray} texts
 * @param {Part[]} parts
 */
export const sql = (texts, ...parts) => new SQL(String.raw({ raw: texts }, ...parts.map(write)));

/**
 * @param {Part[]} parts
 * @param {string} separator
 */
export const join = (parts, separator = ', ') => new SQL(parts.map(write).join(separator));

/** @param {string} name */
export const identifier = (name) => new SQL(`"${name.replaceAll('"', '""')}"`);

/**
 * A time as milliseconds since 1970, or an interval as milliseconds.
 * @param {SQL} time
 */
export const millis = (time) => sql`(extract(epoch FROM ${time}) * 1000)::float8`;

/** @param {number} time */
export const instant = (time) => sql`${new Date(time).toISOString()}::timestamptz`;

/** @param {import('./time.js').Span} span */
export const during = ({ from, to }) => sql`WITH HISTORY FROM ${instant(from)} TO ${instant(to)}`;

/**
 * A relation's name as the schema lacuna gives it.
 * @param {SQL} schema
 * @param {SQL} name
 */
export const qualified = (schema, name) => sql`CASE ${schema} WHEN 'public' THEN '' ELSE ${schema} || '.' END || ${name}`;
