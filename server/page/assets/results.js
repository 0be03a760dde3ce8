// A table of results, in which the rows of a history query are set apart by their class.

import { element } from './dom.js';
import { between, channelName, count, counted, duration, moment, parseExactly, percent, short, SECOND, text } from './format.js';

const SHOWN_ROWS = 500;
const SHOWN_CHANNELS = 2;
const NUMBER_TYPE = /^(smallint|integer|bigint|real|double precision|numeric)[^[]*$/;
const MEANINGS = {
  certain: 'true whatever the missing readings were',
  candidate: 'depends on missing readings',
  impossible: 'false whatever the missing readings were',
};

export class Results {
  #groups = new Map();

  constructor(columns, subscribed) {
    const find = (name, type) => columns.findLastIndex((column) => column.name === name && column.type === type);
    // A subscription's rows are changes, which may retract each other. They stay in one list, in order.
    this.changes = subscribed;
    this.label = this.changes ? -1 : find('answer_class', 'text');
    this.bounds = find('value_bounds', 'jsonb');
    this.stats = find('channel_stats', 'jsonb');
    // value_bounds calls the second column of a name name_2.
    const seen = new Map();
    this.columns = columns.map(({ name, type }, index) => {
      seen.set(name, (seen.get(name) ?? 0) + 1);
      return { name, index, boundsName: seen.get(name) > 1 ? `${name}_${seen.get(name)}` : name, className: NUMBER_TYPE.test(type) ? 'number' : '' };
    }).filter(({ index }) => ![this.label, this.bounds, this.stats].includes(index));

    const names = this.columns.map(({ name, className }) => element('th', { className }, name));
    this.table = element('table', {}, element('thead', {}, element('tr', {}, names, element('th', { className: 'evidence' }, this.stats < 0 ? '' : 'depends on'))));
    if (this.label >= 0) ['certain', 'candidate'].forEach((label) => this.#group(label));
  }

  #group(label) {
    if (!this.#groups.has(label)) {
      const title = element('span'), known = Object.hasOwn(MEANINGS, label);
      const heading = element('th', { colSpan: this.columns.length + 1 }, title, known && element('span', { className: 'quiet' }, MEANINGS[label]));
      const body = this.table.appendChild(element('tbody', { className: known ? label : '' }, this.label >= 0 && element('tr', {}, heading)));
      this.#groups.set(label, { title, body, rows: 0 });
    }
    return this.#groups.get(label);
  }

  /** Counts every row, and shows the first of each class, or the latest changes. */
  add(json) {
    const group = this.#group(this.label < 0 ? null : JSON.parse(json)[this.label]);
    if (++group.rows > SHOWN_ROWS) {
      if (!this.changes) return;
      group.body.firstChild.remove();
    }
    const row = parseExactly(json), bounds = new Map(Object.entries(row[this.bounds] ?? {}));
    const cells = this.columns.map(({ index, boundsName, className }) => element('td', { className }, value(row[index], bounds.get(boundsName))));
    group.body.append(element('tr', {}, cells, element('td', { className: 'evidence' }, evidence(row[this.stats]))));
  }

  /** Brings the headings up to date, and says how many rows there are. */
  tally() {
    let rows = 0, hidden = 0;
    for (const [label, group] of this.#groups) {
      group.title.textContent = `${count(group.rows)} ${label}`;
      rows += group.rows;
      hidden += Math.max(group.rows - SHOWN_ROWS, 0);
    }
    return counted(rows, 'row') + (hidden ? `, of which ${count(hidden)} are not shown` : '');
  }
}

/** Shortens a number with a fraction. Anything else stays as it came. */
function brief(value, round) {
  if (typeof value === 'string') return text(value);
  return /^-?\d{1,9}\.\d{7,}$/.test(text(value)) ? short(+text(value), round) : text(value).replace(/\.0$/, '');
}

function value(printed, bounds) {
  if (!Array.isArray(bounds)) return printed === null ? element('span', { className: 'null' }, 'NULL') : text(printed);
  const [low = null, high = null] = bounds, orNull = bounds.length > 2;
  const range = between(low === null ? null : brief(low, Math.floor), high === null ? null : brief(high, Math.ceil));
  return [
    element('span', { className: 'estimate', title: printed === null ? '' : `${text(printed)}, an estimate from what is known` }, printed === null ? 'unknown' : `≈ ${brief(printed)}`),
    element('span', { className: 'within', title: text(bounds) }, orNull ? `${range}, or NULL` : range),
  ];
}

function evidence(stats) {
  if (!Array.isArray(stats)) return stats ? text(stats) : null;
  const lines = stats.map((each) => (each?.channel ? channelLine(each) : element('div', {}, text(each))));
  const rest = lines.splice(SHOWN_CHANNELS);
  return [...lines, rest.length > 0 && element('details', {}, element('summary', {}, `${rest.length} more`), rest)];
}

function channelLine({ stream, channel, expected, received, coverage, period, schedule, unwatched, first_missing: firstMissing, measures }) {
  const number = (value) => +text(value);
  const missingSince = Date.parse(/[+-]\d\d:\d\d$/.test(firstMissing) ? firstMissing : `${firstMissing}Z`);
  const parts = [
    expected ? `${count(number(received))} of ${count(number(expected))} received (${percent(number(coverage))})` : `${count(number(received))} received, of an unknown number`,
    period && `every ${duration(number(period) * SECOND)}`,
    schedule === 'learned' && 'learned',
    unwatched ? `unwatched${missingSince ? ` from ${moment(missingSince)}` : ''}` : missingSince && `first missing ${moment(missingSince)}`,
    ...Object.entries(measures ?? {}).map(([name, { min = null, max, avg = null }]) =>
      min !== null && `${name} ${brief(min)} to ${brief(max)}${avg === null ? '' : `, mean ${brief(avg)}`}`),
  ];
  return element('div', {}, element('b', {}, [stream, channelName(channel)].filter(Boolean).join(': ')),
    parts.filter(Boolean).flatMap((part, i) => [i > 0 ? ' · ' : ' ', element('span', {}, part)]));
}
