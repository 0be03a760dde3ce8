// Importing a file: a dry run shows what would become of it, and only then can it be loaded.

import { change, link } from './address.js';
import { byId, element, enable, fill, find } from './dom.js';
import { count } from './format.js';
import { Panel } from './panel.js';
import { call, failureOfChange } from './server.js';
import { isLoggedIn, maxBody } from './session.js';
import { rezone } from './time.js';

const panel = new Panel('import'), form = find('#import-form', HTMLFormElement), loadButton = byId('load');
const fileField = find('#file', HTMLInputElement), streamField = find('#import-stream', HTMLInputElement), flagsField = find('#flags', HTMLInputElement);
let loading = false, requests = 0;

/** Reads the options, which are typed as the flags of lacuna import, since its advice names those. */
function parameters() {
  const result = new URLSearchParams(streamField.value.trim() ? { stream: streamField.value.trim() } : {});
  for (const flag of flagsField.value.trim().split(/\s+(?=--[a-z])/).filter(Boolean)) {
    const [, name, value = ''] = /^--([a-z-]+)(?:[= ]\s*(.*))?$/.exec(flag) ?? [];
    if (!name) throw new Error(`Each option begins with --, as in --zone Europe/Berlin, but "${flag}" does not.`);
    if (name !== 'dry-run') result.append(name, value.replace(/^(['"])(.*)\1$/, '$2'));
  }
  return result;
}

/** @param {boolean} load whether to store the readings */
function send(load) {
  const file = fileField.files?.[0];
  if (!file || loading) return;
  loading = load;
  enable(loadButton, false);
  void panel.load(String(++requests), async (signal) => {
    try {
      if (file.size > maxBody()) throw new Error(`${file.name} has ${count(file.size)} bytes, and the server takes up to ${count(maxBody())}. Load it with lacuna import.`);
      /** @type {{report: string, notes: string, stream: string}} */
      const { report, notes, stream } = await call(`import/${encodeURIComponent(file.name)}?${parameters()}&dry-run=${!load}`, { method: 'POST', body: file, signal });
      fill(byId('import-result'),
        element('h3', {}, load ? `Loaded ${file.name}` : `What would become of ${file.name}`),
        element('pre', {}, rezone(notes + report)),
        load && element('a', { href: link({ stream, range: 'readings' }) }, `Show ${stream}`));
      enable(loadButton, !load);
    } catch (error) {
      throw load ? failureOfChange(error) : error;
    } finally {
      if (load) loading = false;
    }
  });
}

form.onsubmit = (event) => {
  event.preventDefault();
  send(false);
};
// What is loaded is always what was last shown.
form.oninput = () => {
  if (!loading) panel.stop();
  enable(loadButton, false);
};
fileField.onchange = () => send(false);
loadButton.onclick = () => send(true);

addEventListener('dragover', (event) => event.dataTransfer?.types.includes('Files') && event.preventDefault());
addEventListener('drop', (event) => {
  const [file] = event.dataTransfer?.files ?? [];
  if (!file) return;
  event.preventDefault();
  if (!isLoggedIn() || loading) return;
  const one = new DataTransfer();
  one.items.add(file);
  fileField.files = one.files;
  streamField.value = '';
  change({ view: 'import' });
  send(false);
});
