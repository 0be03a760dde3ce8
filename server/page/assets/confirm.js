// Shows a statement that the page has written, and runs it only when the user says so.

import { byId, element, enable, fill, find, messageOf } from './dom.js';
import { failureOfChange, listen } from './server.js';

/**
 * @typedef {object} Proposal
 * @property {string} title
 * @property {string} meaning
 * @property {{label: string, value?: string, placeholder?: string}[]} [fields]
 * @property {(values: string[]) => import('./sql.js').SQL} statement throws if a value is wrong
 */

const dialog = find('#confirm', HTMLDialogElement), form = find('form', HTMLFormElement, dialog), problem = find('.problem', HTMLElement, dialog);
const shown = byId('statement'), runButton = byId('confirm-run'), closeButton = byId('confirm-close'), outcome = byId('confirm-outcome');
let running = false;

/** @param {Proposal} proposal */
export function propose({ title, meaning, fields = [], statement }) {
  const inputs = fields.map(({ value = '', placeholder = '' }) => element('input', { value, placeholder, autocomplete: 'off', spellcheck: false }));
  let changed = false;
  const write = () => {
    shown.textContent = problem.textContent = '';
    try {
      shown.textContent = statement(inputs.map(({ value }) => value.trim())).text;
    } catch (error) {
      problem.textContent = messageOf(error);
    }
    enable(runButton, shown.textContent !== '' && !running);
  };
  byId('confirm-title').textContent = title;
  byId('confirm-meaning').textContent = meaning;
  fill(byId('confirm-fields'), fields.map(({ label }, i) => element('label', {}, label, inputs[i] ?? null)));
  outcome.textContent = '';
  closeButton.textContent = 'Cancel';
  runButton.hidden = false;
  form.oninput = write;
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (runButton.ariaDisabled === 'true') return;
    changed = true;
    if (!(await run(inputs))) return enable(runButton, true);
    closeButton.textContent = 'Close';
    closeButton.focus();
    runButton.hidden = true;
  };
  dialog.onclose = () => changed && byId('refresh').click();
  write();
  dialog.showModal();
  (inputs[0] ?? closeButton).focus();
}

/**
 * Runs exactly what is shown, and reports whether that succeeded.
 * @param {HTMLInputElement[]} inputs
 */
async function run(inputs) {
  /** @type {(busy: boolean, locked: boolean) => boolean} */
  const mark = (busy, locked) => {
    running = busy;
    dialog.ariaBusy = String(busy);
    enable(runButton, !locked);
    enable(closeButton, !busy);
    for (const input of inputs) input.readOnly = locked;
    return locked;
  };
  mark(true, true);
  problem.textContent = '';
  /** @type {string[]} */
  const notices = [];
  try {
    const tag = await listen(shown.textContent ?? '', 'action', new AbortController().signal, (event, json) => event === 'notice' && notices.push(JSON.parse(json).message));
    outcome.textContent = [`Done: ${tag}`, ...notices].join('\n');
    return mark(false, true);
  } catch (error) {
    problem.textContent = messageOf(failureOfChange(error));
    return mark(false, false);
  }
}

closeButton.onclick = () => dialog.close();
dialog.addEventListener('cancel', (event) => running && event.preventDefault());
