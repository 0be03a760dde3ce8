// Who is logged in. The session itself is a cookie that no script can read.

import { byId, enable, find, messageOf } from './dom.js';
import { call, NOT_LOGGED_IN, ServerError } from './server.js';

/** @typedef {{user: string, admin: boolean, maxBody: number}} Session A server with no users gives no name. */

const form = find('#login', HTMLFormElement), submit = find('button', HTMLButtonElement, form), problem = find('.problem', HTMLElement, form);
const user = find('#login-user', HTMLInputElement), password = find('#login-password', HTMLInputElement);
const otherTabs = new BroadcastChannel('session');
const WRONG_PASSWORD = '28P01';

/** @type {Session | null} */
let session = null;

export const isAdmin = () => session?.admin === true;
export const maxBody = () => session?.maxBody ?? 0;
export const isLoggedIn = () => session !== null && form.hidden;

/** @param {boolean} shown */
function showForm(shown) {
  form.hidden = !shown;
  for (const id of ['views', 'navigation', 'account']) byId(id).hidden = shown;
}

/** @param {Session} next */
function enter(next) {
  // What one user saw and typed is not for the next.
  if (session && session.user !== next.user) return location.reload();
  session = next;
  showForm(false);
  document.body.classList.toggle('admin', isAdmin());
  byId('user').textContent = next.user;
  byId('logout').hidden = next.user === '';
  dispatchEvent(new Event('loggedin'));
}

export async function resume() {
  try {
    enter(await call('session'));
  } catch (error) {
    if (!(error instanceof ServerError && error.code === NOT_LOGGED_IN)) byId('trouble').textContent = messageOf(error);
  }
}

addEventListener('loggedout', () => {
  if (!form.hidden) return;
  for (const dialog of document.querySelectorAll('dialog')) dialog.close();
  problem.textContent = session?.user ? 'Your session has ended. Log in again.' : '';
  showForm(true);
  user.focus();
});

form.onsubmit = async (event) => {
  event.preventDefault();
  enable(submit, false);
  form.ariaBusy = 'true';
  problem.textContent = '';
  try {
    enter(await call('session', { method: 'POST', body: JSON.stringify({ user: user.value, password: password.value }) }));
    otherTabs.postMessage('in');
  } catch (error) {
    problem.textContent = error instanceof ServerError && error.code === WRONG_PASSWORD ? 'The name or the password is wrong.' : messageOf(error);
    password.focus();
  }
  password.value = '';
  form.ariaBusy = 'false';
  enable(submit, true);
};

byId('logout').onclick = async () => {
  try {
    await call('session', { method: 'DELETE' });
    otherTabs.postMessage('out');
    location.reload();
  } catch (error) {
    byId('trouble').textContent = `You are still logged in. ${messageOf(error)}`;
  }
};

otherTabs.onmessage = ({ data }) => (data === 'out' ? location.reload() : resume());
