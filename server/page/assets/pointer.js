// Pointing at a plot and zooming it: by mouse, by touch, by keys and by its buttons.

import { element } from './dom.js';

/**
 * @import { Picture } from './plot.js'
 * @import { Span } from './time.js'
 */

const LEAST_DRAG = 8, LONG_MOVE = 10;

/** @type {(span: Span, factor: number, centre?: number) => Span} */
const scaled = ({ from, to }, factor, centre = (from + to) / 2) => ({ from: centre + (from - centre) * factor, to: centre + (to - centre) * factor });

/** @type {(span: Span, share: number) => Span} */
const shifted = ({ from, to }, share) => ({ from: from + (to - from) * share, to: to + (to - from) * share });

/** @type {[label: string, sign: string, keys: string[], change: (window: Span, cursor?: number) => Span][]} */
const MOVES = [
  ['Earlier', '←', ['PageUp'], (window) => shifted(window, -0.5)],
  ['Zoom out', '−', ['-'], (window, cursor) => scaled(window, 2, cursor)],
  ['Zoom in', '+', ['+', '='], (window, cursor) => scaled(window, 0.5, cursor)],
  ['Later', '→', ['PageDown'], (window) => shifted(window, 0.5)],
];

/**
 * Makes a frame follow its user. It returns the function that tells it of each new picture, and of the area that the picture's window fills.
 * @param {HTMLElement} frame
 * @param {HTMLElement} buttons
 * @returns {(picture: Picture, area: HTMLElement) => void}
 */
export function followPointer(frame, buttons) {
  const line = element('div', { className: 'cursor', hidden: true }), selection = element('div', { className: 'selection', hidden: true });
  /** @type {Picture | undefined} */
  let picture;
  /** @type {number | undefined} */
  let cursor;
  let area = frame;
  /**
   * Where each finger or button went down and where it is, as shares of the area's width.
   * @type {Map<number, {start: number, at: number}>}
   */
  const pressed = new Map();

  /** @param {PointerEvent} event */
  const shareOf = ({ clientX }) => Math.min(Math.max((clientX - area.getBoundingClientRect().left) / area.clientWidth, 0), 1);
  /** @type {(window: Span, share: number) => number} */
  const timeAt = ({ from, to }, share) => from + (to - from) * share;

  /** @param {number} time */
  function point(time) {
    if (!picture) return;
    const { from, to } = picture.window;
    cursor = Math.min(Math.max(time, from), to);
    const percent = (100 * (cursor - from)) / (to - from);
    line.hidden = false;
    line.style.left = `${percent}%`;
    frame.ariaValueNow = percent.toFixed(1);
    picture.point(cursor);
  }

  function release() {
    pressed.clear();
    selection.hidden = true;
  }

  frame.onpointerdown = (event) => {
    if (event.button !== 0 || !picture) return;
    if (event.isPrimary) release();
    frame.setPointerCapture(event.pointerId);
    pressed.set(event.pointerId, { start: shareOf(event), at: shareOf(event) });
    point(timeAt(picture.window, shareOf(event)));
  };
  frame.onpointermove = (event) => {
    if (!picture) return;
    const finger = pressed.get(event.pointerId), at = shareOf(event);
    if (!finger) return event.pointerType === 'touch' ? undefined : point(timeAt(picture.window, at));
    finger.at = at;
    const [a = finger, b] = pressed.values(), ends = b ? [a.at, b.at] : [a.start, a.at];
    selection.hidden = false;
    selection.style.left = `${100 * Math.min(...ends)}%`;
    selection.style.right = `${100 * (1 - Math.max(...ends))}%`;
  };
  frame.onpointerup = () => {
    const [a, b] = pressed.values(), least = LEAST_DRAG / area.clientWidth;
    release();
    if (!a || !picture) return;
    const { window } = picture;
    if (!b) {
      if (Math.abs(a.at - a.start) > least) picture.zoom({ from: timeAt(window, Math.min(a.start, a.at)), to: timeAt(window, Math.max(a.start, a.at)) });
      return;
    }
    // After a pinch, the times that the fingers first touched are where they let go.
    const factor = Math.max(Math.abs(a.start - b.start), least) / Math.max(Math.abs(a.at - b.at), least), length = (window.to - window.from) * factor;
    const from = timeAt(window, (a.start + b.start) / 2) - (length * (a.at + b.at)) / 2;
    picture.zoom({ from, to: from + length });
  };
  frame.onpointercancel = release;

  frame.onkeydown = (event) => {
    if (!picture || event.ctrlKey || event.metaKey || event.altKey) return;
    const { window, move } = picture, steps = event.shiftKey ? LONG_MOVE : 1, change = MOVES.find(([, , keys]) => keys.includes(event.key))?.[3];
    if (change) picture.zoom(change(window, cursor));
    else if (event.key === 'ArrowRight') point(cursor === undefined ? move(window.from, 0) : move(cursor, steps));
    else if (event.key === 'ArrowLeft') point(cursor === undefined ? move(window.to, 0) : move(cursor, -steps));
    else if (event.key === 'Home' || event.key === 'End') point(move(event.key === 'Home' ? window.from : window.to, 0));
    else return;
    event.preventDefault();
  };
  buttons.append(...MOVES.map(([label, sign, , change]) =>
    element('button', { type: 'button', ariaLabel: label, onclick: () => picture?.zoom(change(picture.window)) }, sign)));

  return (next, nextArea) => {
    picture = next;
    area = nextArea;
    area.append(selection, line);
    if (cursor !== undefined && next.window.from <= cursor && cursor <= next.window.to) return point(cursor);
    cursor = undefined;
    line.hidden = true;
  };
}
