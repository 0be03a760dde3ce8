// The SQL box. Nothing runs here until the user says so, and then it runs once.

import { Answer } from './answer.js';
import { declarations } from './catalog.js';
import { canPlot, showChart } from './chart.js';
import { propose } from './confirm.js';
import { byId, element, enable, fill, find, messageOf } from './dom.js';
import { dotted } from './format.js';
import { Results } from './results.js';
import { failureOfChange, listen, NoAnswer, query, ServerError } from './server.js';
import { identifier, join, SQL, sql } from './sql.js';
import { duration, SECOND, stamp } from './time.js';
import { Reasons } from './why.js';

const DRAW_EVERY = 200, CANCEL_EVERY = 250;
// A server that has not answered a cancel by then is given up.
const CANCEL_PATIENCE = 10 * SECOND;
const CANCELED = '57014';

const card = byId('sql'), editor = find('#text', HTMLTextAreaElement), problem = find(':scope > .problem', HTMLElement, card);
const runButton = byId('run'), stopButton = byId('stop'), plotButton = byId('show-chart');

/** One run of the user's SQL. */
class Run {
  /** @type {Answer | undefined} */
  answer;
  /** @type {Results | undefined} */
  results;
  /** @type {string[]} */
  notices = [];
  name = crypto.getRandomValues(new BigUint64Array(1)).join('');
  connection = new AbortController();
  subscribed = false;
  running = true;
  stopping = false;
  changed = false;
  /** Why its rows are not the whole or the present answer, if they are not. */
  flaw = '';

  /**
   * @param {string} text
   * @param {string} scene the stream and the time that the page was showing
   */
  constructor(text, scene) {
    this.text = text;
    this.scene = scene;
  }

  /** @type {(event: string, json: string) => void} */
  receive(event, json) {
    this.changed = true;
    if (event === 'row') this.answer?.add(json);
    if (event === 'subscribed') this.subscribed = true;
    if (event === 'notice') {
      /** @type {import('./server.js').Problem} */
      const { severity, message, detail, hint } = JSON.parse(json);
      this.notices = [...this.notices.slice(-99), [`${severity}: ${message}`, detail, hint].filter(Boolean).join(' ')];
    }
    if (event === 'columns') {
      this.answer = new Answer(JSON.parse(json), this.subscribed);
      const streams = this.answer.stats < 0 ? Promise.resolve([]) : declarations(null).catch(() => []);
      this.results = new Results(this.answer, streams.then((all) => new Reasons(this.text, this.subscribed ? null : all[0]?.now ?? null, all)));
      fill(byId('results'), this.results.table);
      card.ariaBusy = String(!this.subscribed);
    }
  }
}

/** @type {Run | undefined} */
let run;
let suggestion = '', scene = '';

/**
 * Offers a query on what is shown, unless the user has written one.
 * @type {(shown: import('./stream.js').Scene, measure: string | undefined) => void}
 */
export function suggest({ stream, window, length }, measure) {
  const key = stream.key.map((name) => stream.column(name)), value = measure === undefined ? null : stream.column(measure);
  const history = length ? sql`${length}` : sql`FROM ${stamp(window.from)} TO ${stamp(window.to)}`;
  /** @param {SQL} clause */
  const byKey = (clause) => (key.length > 0 ? sql` ${clause} ${join(key)}` : sql``);
  const untouched = editor.value === suggestion;
  suggestion = sql`SELECT ${join([...key, value ? sql`min(${value}), max(${value})` : sql`count(*)`])} FROM ${stream.relation}${byKey(sql`GROUP BY`)}
WITH HISTORY ${history}${byKey(sql`ORDER BY`)};`.text;
  if (untouched) editor.value = suggestion;
  suggestion = untouched ? editor.value : suggestion; // a text field changes line ends
  scene = stream.name + history.text;
  markStale();
}

function markStale() {
  const outdated = run && (run.text !== editor.value ? 'This is the answer to the SQL as it was before. Run it again.'
    : run.scene !== scene && run.scene !== '' ? 'This answer is from before the stream or the time was changed.' : '');
  byId('stale').textContent = run?.answer ? run.flaw || outdated || '' : '';
  card.classList.toggle('stale', Boolean(run?.flaw || outdated));
}

/** @param {string} state */
function report(state) {
  if (!run) return;
  const { answer, results, changed } = run;
  run.changed = false;
  if (changed) results?.draw();
  if (changed && answer && !byId('chart').hidden) showChart(answer, false);
  const outcome = [...run.notices, dotted([answer?.tally(), state])].join('\n');
  if (byId('outcome').textContent !== outcome) byId('outcome').textContent = outcome;
  byId('answer-tools').hidden = !answer;
  plotButton.hidden = !answer || !canPlot(answer);
  byId('save-alert').hidden = !answer || answer.label < 0 || answer.subscribed;
  markStale();
}

/** @param {boolean} running */
function markRunning(running) {
  card.ariaBusy = String(running);
  enable(runButton, !running);
  enable(stopButton, running);
}

async function start() {
  if (run?.running || editor.value.trim() === '') return;
  const current = new Run(editor.value, scene), started = performance.now();
  run = current;
  markRunning(true);
  problem.textContent = '';
  fill(byId('results'));
  showPlot(false);
  const progress = () => report(current.stopping ? 'stopping' : current.subscribed ? 'live' : 'running'), timer = setInterval(progress, DRAW_EVERY);
  progress();
  try {
    const tag = await listen(current.text, current.name, current.connection.signal, (event, json) => current.receive(event, json));
    report(dotted([!(current.answer && tag.startsWith('SELECT')) && tag, duration(Math.round(performance.now() - started)), current.stopping && 'it finished before it could be stopped']));
  } catch (error) {
    fail(current, error);
  }
  clearInterval(timer);
  current.connection.abort();
  current.running = false;
  markRunning(false);
}

/** @type {(failed: Run, error: unknown) => void} */
function fail(failed, error) {
  const stopped = failed.stopping && (failed.subscribed || (error instanceof ServerError && error.code === CANCELED));
  failed.flaw = failed.subscribed ? 'These rows are no longer kept up to date.' : 'The statement did not finish, so these rows are not its answer.';
  if (stopped) return report(failed.subscribed ? 'stopped' : 'stopped, and what was not committed is undone');
  report(error instanceof NoAnswer && !failed.subscribed ? 'outcome unknown' : 'failed');
  problem.textContent = messageOf(failed.subscribed ? error : failureOfChange(error));
  if (!(error instanceof ServerError && error.position && editor.value === failed.text)) return;
  const at = [...failed.text].slice(0, error.position - 1).join('').length;
  editor.focus();
  editor.setSelectionRange(at, at + (/^\w+/.exec(editor.value.slice(at))?.[0].length ?? 1));
}

/** Cancels the statement and stays to hear how it ended, since hanging up would leave that open. */
async function stop() {
  const current = run;
  if (!current?.running || current.stopping) return;
  current.stopping = true;
  setTimeout(() => current.connection.abort(), current.subscribed ? 0 : CANCEL_PATIENCE);
  while (current.running && !current.subscribed) {
    await query(current.connection.signal, sql`SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE application_name = ${`page ${current.name}`}`).catch(() => {});
    await new Promise((done) => setTimeout(done, CANCEL_EVERY));
  }
}

/** @param {boolean} shown */
function showPlot(shown) {
  byId('chart').hidden = !shown;
  plotButton.ariaPressed = String(shown);
  if (shown && run?.answer) showChart(run.answer, true);
}

function download() {
  try {
    if (!run?.answer || (run.running && !run.subscribed) || run.flaw) throw new Error('Only a whole answer can be downloaded.');
    const href = URL.createObjectURL(new Blob(run.answer.csv(), { type: 'text/csv' }));
    element('a', { href, download: 'answer.csv' }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60 * SECOND);
  } catch (error) {
    problem.textContent = messageOf(error);
  }
}

function saveAsAlert() {
  const select = new SQL(run?.text.trim() ?? '');
  propose({
    title: 'Save as an alert',
    meaning: 'The server keeps the query up to date. Each certain row is a firing alert, and each candidate a possible one.',
    fields: [{ label: 'Name', value: 'my_alert' }, { label: 'Wait first for', placeholder: 'no time, or as in 5 min' }, { label: 'Receivers to notify', placeholder: 'none' }],
    statement: ([name = '', wait, notify]) => {
      if (name === '') throw new Error('The alert needs a name.');
      const options = [...(wait ? [sql`for = ${wait}`] : []), ...(notify ? [sql`notify = ${notify}`] : [])];
      return sql`CREATE ALERT ${identifier(name)}${options.length > 0 ? sql` WITH (${join(options)})` : sql``} AS\n${select}`;
    },
  });
}

runButton.onclick = start;
stopButton.onclick = stop;
plotButton.onclick = () => showPlot(plotButton.ariaPressed !== 'true');
byId('download').onclick = download;
byId('save-alert').onclick = saveAsAlert;
editor.oninput = markStale;
editor.onkeydown = (event) => {
  if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) void start();
};
