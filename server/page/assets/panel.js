// The parts of the page that show what the server answered.

import { byId, element, enable, fill, find, messageOf } from './dom.js';
import { count } from './format.js';
import { sql } from './sql.js';
import { SECOND } from './time.js';

// What a panel showed before is not left up for longer than this while it waits.
const PATIENCE = 15 * SECOND;

/**
 * A panel does one piece of work at a time. Its elements of the class `data` are shown only while
 * they are about its present subject and the last work succeeded, so nothing old passes for new.
 */
export class Panel {
  #work = new AbortController();
  /** @type {string | null} */
  #shown = null;

  /** @param {string} id */
  constructor(id) {
    this.node = byId(id);
    this.problem = find(':scope > .problem', HTMLElement, this.node);
    this.node.dataset.state = 'loading';
  }

  stop() {
    this.#work.abort();
    this.node.ariaBusy = 'false';
  }

  /**
   * Runs work in place of any that is running.
   * @param {string} subject
   * @param {(signal: AbortSignal) => Promise<void>} work
   */
  async load(subject, work) {
    this.#work.abort();
    this.#work = new AbortController();
    const { signal } = this.#work;
    this.node.ariaBusy = 'true';
    if (subject !== this.#shown) this.#become('loading', null, '');
    const overdue = setTimeout(() => !signal.aborted && this.#become('loading', null, 'The server is slow to answer.'), PATIENCE);
    try {
      await work(signal);
      if (!signal.aborted) this.#become('ready', subject, '');
    } catch (error) {
      if (!signal.aborted) this.#become('failed', null, messageOf(error));
    }
    clearTimeout(overdue);
    if (!signal.aborted) this.node.ariaBusy = 'false';
  }

  /** @type {(state: string, subject: string | null, problem: string) => void} */
  #become(state, subject, problem) {
    this.node.dataset.state = state;
    this.#shown = subject;
    this.problem.textContent = problem;
  }
}

/**
 * One page of a list: how many rows the whole has, and what to show.
 * @typedef {{total: number, content: import('./dom.js').Child | import('./dom.js').Child[]}} Page
 * @typedef {(signal: AbortSignal, limit: import('./sql.js').SQL) => Promise<Page>} Source
 */

/** A panel with a list that may be long, and its pager. */
export class List extends Panel {
  #page = 0;
  #question = '';
  #size;
  #rows;
  #position = element('span', { className: 'quiet', role: 'status' });
  #previous = element('button', { type: 'button' }, 'Previous');
  #next = element('button', { type: 'button' }, 'Next');
  #pager = element('div', { className: 'pager data' }, this.#position, this.#previous, this.#next);

  /**
   * @param {string} id
   * @param {number} size
   */
  constructor(id, size) {
    super(id);
    this.#size = size;
    this.#rows = find('.rows', HTMLElement, this.node);
    (this.node.querySelector('.footing') ?? this.node).append(this.#pager);
  }

  /**
   * Shows a list. It goes back to its first page if the question is another.
   * @param {string} subject
   * @param {string} question
   * @param {Source} source
   * @returns {Promise<void>}
   */
  show(subject, question, source) {
    if (subject + question !== this.#question) this.#page = 0;
    this.#question = subject + question;
    /** @param {number} by */
    const turn = (by) => () => {
      this.#page = Math.max(this.#page + by, 0);
      void this.show(subject, question, source);
    };
    this.#previous.onclick = turn(-1);
    this.#next.onclick = turn(1);
    return this.load(subject, async (signal) => {
      const ask = () => source(signal, sql`LIMIT ${this.#size} OFFSET ${this.#page * this.#size}`);
      let { total, content } = await ask();
      if (this.#page > 0 && total <= this.#page * this.#size) { // the list has shrunk
        this.#page = 0;
        ({ total, content } = await ask());
      }
      const first = this.#page * this.#size, last = Math.min(first + this.#size, total);
      fill(this.#rows, content);
      this.#pager.hidden = total <= this.#size;
      this.#position.textContent = `${count(first + 1)} to ${count(last)} of ${count(total)}`;
      enable(this.#previous, first > 0);
      enable(this.#next, last < total);
    });
  }
}

/**
 * @param {string} message
 * @returns {Page}
 */
export const nothing = (message) => ({ total: 0, content: element('p', { className: 'empty' }, message) });
