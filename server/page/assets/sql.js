// The SQL box. Nothing runs here until the user says so.

import { byId, Section } from './dom.js';
import { duration, iso } from './format.js';
import { Results } from './results.js';
import { listen } from './server.js';

const TALLY_EVERY_MS = 200;
const SUBSCRIPTION = /^(\s|--.*\n|\/\*.*?\*\/)*subscribe\b/i;

const section = new Section('sql'), editor = byId('text'), button = byId('run');
let suggestion = '';

/** Offers a query on what is shown, unless the user has written one. */
export function suggest(stream, window, measure) {
  const quoted = (name) => stream.columns.find((column) => column.name === name).quoted;
  const key = stream.key.map(quoted).join(', '), value = measure && quoted(measure);
  const outputs = [key, measure ? `min(${value}), max(${value})` : 'count(*)'].filter(Boolean).join(', ');
  const history = window.length ? `'${window.length}'` : `FROM '${iso(window.from)}' TO '${iso(window.to)}'`;
  const untouched = editor.value === suggestion;
  suggestion = `SELECT ${outputs} FROM ${stream.relation.replace(/^public\./, '')}${key && ` GROUP BY ${key}`}\nWITH HISTORY ${history}${key && ` ORDER BY ${key}`};`;
  if (untouched) editor.value = suggestion;
}

async function run(signal) {
  const sql = editor.value, started = performance.now(), notices = [];
  let results = null, tag = null;
  const report = (state) => {
    if (!signal.aborted) byId('outcome').textContent = [...notices, [results?.tally() ?? tag, state].filter(Boolean).join(' · ')].join('\n');
  };
  byId('results').replaceChildren();
  report('running');
  const timer = setInterval(report, TALLY_EVERY_MS, 'running');
  try {
    await listen(signal, sql, (event, json) => {
      if (event === 'row') return results.add(json);
      const data = JSON.parse(json);
      if (event === 'columns') byId('results').append((results = new Results(data, SUBSCRIPTION.test(sql))).table);
      if (event === 'notice') notices.push([`${data.severity}: ${data.message}`, data.detail, data.hint].filter(Boolean).join(' '));
      if (event === 'complete') tag = data;
    });
    report(duration(Math.round(performance.now() - started)));
  } catch (error) {
    report(results && 'incomplete');
    if (error.position && editor.value === sql) selectWord([...sql].slice(0, error.position - 1).join('').length);
    throw error;
  } finally {
    clearInterval(timer);
  }
}

function selectWord(start) {
  editor.focus();
  editor.setSelectionRange(start, start + (/^\w+/.exec(editor.value.slice(start))?.[0].length ?? 1));
}

async function start() {
  button.textContent = 'Stop';
  await section.run(run);
  if (!section.busy) button.textContent = 'Run';
}

button.onclick = () => {
  if (!section.busy) return start();
  section.stop();
  byId('outcome').textContent = byId('outcome').textContent.replace(/running$/, 'stopped');
};
editor.onkeydown = (event) => {
  if (event.key === 'Enter' && (event.ctrlKey || event.metaKey) && !section.busy) start();
};
