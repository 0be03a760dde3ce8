// What is shown is kept in the address's fragment, so a view can be linked to and Back undoes a zoom.

/** @typedef {Record<string, string | null | undefined>} Settings */

const current = () => new URLSearchParams(location.hash.slice(1));

/** @param {string} name */
export const setting = (name) => current().get(name);

/**
 * Returns the address of a view. An empty setting is left out.
 * @param {Settings} settings
 */
export const link = (settings) => `#${new URLSearchParams(Object.entries(settings).flatMap(([name, value]) => (value ? [[name, value]] : [])))}`;

/**
 * Changes some settings, and shows the result.
 * @param {Settings} changes
 * @param {{replace?: boolean}} [how]
 */
export function change(changes, { replace = false } = {}) {
  history[replace ? 'replaceState' : 'pushState'](null, '', link({ ...Object.fromEntries(current()), ...changes }));
  dispatchEvent(new PopStateEvent('popstate'));
}
