// All text reaches the page through here, as text nodes. The page's policy forbids setting markup.

export const byId = (id) => document.getElementById(id);

/** Makes an element. Children are nodes or text; null and false are left out. */
export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter((child) => child !== null && child !== false));
  return node;
}

export function setOptions(select, names, chosen) {
  select.replaceChildren(...names.map((name) => new Option(name, name, false, name === chosen)));
  select.hidden = names.length === 0;
}

/** A section of the page, which does one piece of work at a time and shows how it failed. */
export class Section {
  #work = new AbortController();

  constructor(id) {
    this.node = byId(id);
    this.problem = this.node.querySelector('.problem');
  }

  get busy() { return this.node.ariaBusy === 'true'; }

  stop() {
    this.#work.abort();
    this.node.ariaBusy = 'false';
  }

  /** Runs work(signal) in place of any that is running. */
  async run(work) {
    this.stop();
    const { signal } = (this.#work = new AbortController());
    this.node.ariaBusy = 'true';
    this.problem.textContent = '';
    try {
      await work(signal);
    } catch (error) {
      if (!signal.aborted) this.problem.textContent = error.message;
    }
    if (!signal.aborted) this.node.ariaBusy = 'false';
  }
}
