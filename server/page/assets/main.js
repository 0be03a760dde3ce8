// Chooses the view that the address asks for.

import { setting } from './address.js';
import { byId, find, focus } from './dom.js';
import { showNow } from './now.js';
import { isLoggedIn, resume } from './session.js';
import { showStream } from './stream.js';
import { ZONE } from './time.js';
import { showAdvice, showRejects } from './upkeep.js';
import './editor.js';
import './upload.js';

/**
 * Each view loads what it shows. It is told whether what it has may be out of date.
 * @type {Record<string, (afresh: boolean) => void>}
 */
const VIEWS = { now: showNow, stream: showStream, query: () => {}, advice: showAdvice, rejects: showRejects, import: () => {} };

let shown = '';

/** @param {boolean} afresh */
function show(afresh) {
  if (!isLoggedIn()) return;
  const asked = setting('view') ?? (setting('stream') ? 'stream' : 'now'), view = Object.hasOwn(VIEWS, asked) ? asked : 'now', earlier = shown;
  shown = view;
  byId('trouble').textContent = '';
  for (const node of document.querySelectorAll('[data-views]')) {
    if (node instanceof HTMLElement) node.hidden = !node.dataset.views?.split(' ').includes(view);
  }
  const tab = find(`#navigation [href="#view=${view}"]`, HTMLAnchorElement);
  for (const each of byId('navigation').children) each.ariaCurrent = each === tab ? 'page' : null;
  document.title = `${tab.textContent} · Lacuna`;
  if (earlier !== '' && view !== earlier) scrollTo(0, 0);
  // The control that led here may be hidden now.
  if (document.activeElement?.closest('[hidden]')) focus(byId('views'));
  VIEWS[view]?.(afresh || view !== earlier);
}

// What changes data runs once, however it is pressed: the second click of a double click, and a key that is held, do nothing.
addEventListener('click', (event) => {
  const button = event.target instanceof Element ? event.target.closest('button') : null;
  if (button?.ariaDisabled === 'true' || (button?.classList.contains('once') && event.detail > 1)) {
    event.preventDefault();
    event.stopPropagation();
  }
}, true);
addEventListener('keydown', (event) => {
  if (event.key !== 'Enter' || !event.repeat || (event.target instanceof HTMLTextAreaElement && !event.ctrlKey && !event.metaKey)) return;
  event.preventDefault();
  event.stopPropagation();
}, true);

addEventListener('popstate', () => show(false));
addEventListener('loggedin', () => show(true));
byId('refresh').onclick = () => show(true);
byId('zone').textContent = `Times in ${ZONE}`;
await resume();
document.body.ariaBusy = 'false';
