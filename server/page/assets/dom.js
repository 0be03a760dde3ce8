// All text reaches the page through here, as text nodes. The page's policy forbids setting markup.

/** @typedef {Node | string | null | undefined | false} Child */

/**
 * Finds an element that index.html has.
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @param {ParentNode} [within]
 */
export function find(selector, type, within = document) {
  const node = within.querySelector(selector);
  if (!(node instanceof type)) throw new Error(`The page has no ${selector}.`);
  return node;
}

/** @param {string} id */
export const byId = (id) => find(`#${id}`, HTMLElement);

/** @param {(Child | Child[])[]} children */
const present = (children) => children.flat().filter((child) => child !== null && child !== undefined && child !== false);

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Partial<HTMLElementTagNameMap[K]>} properties
 * @param {(Child | Child[])[]} children
 */
export function element(tag, properties, ...children) {
  const node = document.createElement(tag);
  Object.assign(node, properties);
  node.append(...present(children));
  return node;
}

/**
 * Replaces a node's children. If the focus was among them, it goes to the control that has taken that one's place, or else to the node.
 * @param {HTMLElement} node
 * @param {(Child | Child[])[]} children
 */
export function fill(node, ...children) {
  const focused = document.activeElement, hadFocus = focused !== node && node.contains(focused);
  node.replaceChildren(...present(children));
  if (!hadFocus || !focused) return;
  /** @param {Element} control */
  const identity = (control) => `${control.getAttribute('href') ?? control.getAttribute('value') ?? control.ariaLabel}`;
  const heir = focused.isConnected ? focused : [...node.querySelectorAll(focused.tagName)].find((each) => identity(each) === identity(focused));
  if (heir instanceof HTMLElement) heir.focus({ preventScroll: true });
  else focus(node);
}

/**
 * Moves the focus to what is no control.
 * @param {HTMLElement} node
 */
export function focus(node) {
  if (!node.hasAttribute('tabindex')) node.tabIndex = -1;
  node.focus({ preventScroll: true });
}

/**
 * A disabled control would lose the focus, so ours only say that they are, and main.js drops their clicks.
 * @param {HTMLElement} control
 * @param {boolean} enabled
 */
export function enable(control, enabled) {
  control.ariaDisabled = String(!enabled);
}

/**
 * @param {HTMLSelectElement} select
 * @param {string[]} names
 * @param {string | undefined} chosen
 */
export function setOptions(select, names, chosen) {
  select.replaceChildren(...names.map((name) => new Option(name, name)));
  select.selectedIndex = chosen === undefined ? -1 : names.indexOf(chosen);
}

/**
 * Makes a table whose rows become cards on a narrow screen.
 * @param {string[]} headings
 * @param {(Child | Child[])[][]} rows
 */
export function table(headings, rows) {
  /** @type {(content: Child | Child[], i: number) => HTMLElement} */
  const cell = (content, i) => {
    const node = element('td', {}, element('div', {}, content));
    node.dataset.label = headings[i];
    return node;
  };
  return element('table', { className: 'list' },
    element('thead', {}, element('tr', {}, headings.map((heading) => element('th', {}, heading)))),
    element('tbody', {}, rows.map((row) => element('tr', {}, row.map(cell)))));
}

/** @param {string} state */
export const badge = (state) => element('span', { className: `badge ${state}` }, state);

/** @param {(Child | Child[])[]} children */
export const quiet = (...children) => element('span', { className: 'quiet' }, ...children);

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));
