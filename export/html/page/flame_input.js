import { byId } from './dom.js';
import { hideTooltip, showTooltip } from './tooltip.js';

/** @typedef {import('./flame.js').Flame} Flame */
/** @typedef {import('./tree.js').Box} Box */

/**
 * Where an arrow key leads. Above the focus there is only one way down, and none sideways.
 * @param {Flame} flame
 * @param {Box} box
 * @param {string} key
 */
function neighbourOf({ tree, focus }, box, key) {
  if (key === 'ArrowUp') return box.parent;
  if (key === 'ArrowDown') {
    if (box.depth >= focus.depth) return tree.childrenOf(box)[0];
    let below = focus;
    while (below.parent && below.parent !== box) below = below.parent;
    return below;
  }
  if (!box.parent || box.depth <= focus.depth) return null;
  const siblings = tree.childrenOf(box.parent);
  return siblings[siblings.indexOf(box) + (key === 'ArrowLeft' ? -1 : 1)];
}

/**
 * Moves the cursor as the keyboard does.
 * @param {Flame} flame
 * @param {Box} box
 */
export function moveCursor(flame, box) {
  flame.point(box);
  showTooltip(flame.tree, box, flame.reveal(box));
}

/**
 * Lets the pointer and the keyboard drive the graph.
 * @param {Flame} flame
 * @param {(box: Box) => void} zoom
 */
export function listenToFlame(flame, zoom) {
  const { canvas, scroller } = flame;
  /** @param {Box | null} box */
  const point = (box) => {
    if (!box) hideTooltip();
    flame.point(box);
    canvas.style.cursor = box ? 'pointer' : '';
  };
  canvas.onpointermove = ({ clientX: x, clientY: y }) => {
    const box = flame.boxAt(x, y);
    point(box);
    if (box) showTooltip(flame.tree, box, { x: x + 12, y: y + 14 });
  };
  canvas.onpointerleave = scroller.onblur = () => point(null);
  canvas.onclick = ({ clientX, clientY }) => {
    const box = flame.boxAt(clientX, clientY);
    if (!box) return;
    hideTooltip();
    zoom(box);
  };
  byId('reset-zoom').onclick = () => {
    zoom(flame.tree.root);
    scroller.focus({ preventScroll: true });
  };
  scroller.onfocus = () => {
    if (scroller.matches(':focus-visible')) moveCursor(flame, flame.focus);
  };
  scroller.onkeydown = (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const { key } = event;
    let box = flame.cursor || flame.focus;
    if (key.startsWith('Arrow')) box = neighbourOf(flame, box, key) || box;
    else if (key === 'Enter') zoom(box);
    else if (key === 'Backspace') zoom((box = flame.focus.parent || flame.focus));
    else if (key === 'Escape') zoom((box = flame.tree.root));
    else return;
    event.preventDefault();
    moveCursor(flame, box);
  };
}
