import { afterNextFrame, byId, fieldById, freshContext } from './dom.js';
import { formatCount } from './format.js';
import { Painter, ROW_HEIGHT } from './painter.js';
import { lineageOf } from './tree.js';

/** @typedef {import('./tree.js').Box} Box */
/** @typedef {import('./tree.js').Tree} Tree */
/** @typedef {{box: Box | null, x: number, width: number}} Placed Null is several thin boxes. */

const THINNEST_BOX = 1.5;
const FEWEST_ROWS = 10;
// After a zoom, this many of the callers stay in sight.
const CALLERS_IN_SIGHT = 3;

/** The flame graph on the screen. Its root is at the top. */
export class Flame {
  /** @param {Tree} tree */
  constructor(tree) {
    this.scroller = byId('flame');
    this.canvas = /** @type {HTMLCanvasElement} */ (this.scroller.querySelector('canvas'));
    this.tree = tree;
    /** @private */
    this.painter = new Painter(tree);
    /** The box that fills the width. */
    this.focus = tree.root;
    /** @type {Box | null} The box under the pointer, or where the arrow keys have led. */
    this.cursor = null;
    /** @type {Uint8Array | null} By label: what the search found. */
    this.found = null;
    /** @private @type {Placed[][]} */
    this.rows = [];
    /** @private */
    this.request = 0;
    /** @private */
    this.font = `12px ${getComputedStyle(document.body).fontFamily}`;
    this.scroller.onscroll = () => {
      this.paint();
      this.sayWhatIsBelow();
    };
    new ResizeObserver(() => this.refresh()).observe(this.scroller);
  }

  /**
   * @param {Tree} tree
   * @param {Box} focus
   */
  show(tree, focus) {
    this.tree = tree;
    this.restyle();
    this.zoom(focus);
  }

  /** Makes it as tall as the graph, within reason. A zoom leaves the height, so nothing jumps. */
  fitHeight() {
    const rows = Math.max(FEWEST_ROWS, Math.min(this.rows.length, mostRows()));
    this.scroller.style.height = `${rows * ROW_HEIGHT}px`;
    this.refresh();
  }

  /** Takes up the current theme, from the next paint on. */
  restyle() {
    this.painter = new Painter(this.tree);
    byId('code-legend').replaceChildren(...this.painter.legend());
  }

  /** @param {Box} box */
  zoom(box) {
    this.focus = box;
    this.cursor = null;
    fieldById('reset-zoom').disabled = !box.parent;
    this.layOut();
    this.scroller.scrollTop = (box.depth - CALLERS_IN_SIGHT) * ROW_HEIGHT;
    this.paint();
  }

  /** @param {Box | null} box It gets the cursor. */
  point(box) {
    this.cursor = box;
    byId('cursor').hidden = !box;
    if (!box) return;
    const { x, width } = this.extentOf(box);
    const { style } = byId('cursor');
    style.left = `${Math.min(Math.round(x), this.scroller.clientWidth - 2)}px`;
    style.top = `${box.depth * ROW_HEIGHT}px`;
    style.width = `${Math.max(width - 1, 2)}px`;
  }

  /**
   * @param {number} x
   * @param {number} y Both in the window's coordinates.
   */
  boxAt(x, y) {
    const { left, top } = this.canvas.getBoundingClientRect();
    const row = this.rows[Math.floor((y - top + this.scroller.scrollTop) / ROW_HEIGHT)] || [];
    const placed = row.find((it) => x - left >= it.x && x - left < it.x + it.width);
    return placed ? placed.box : null;
  }

  /**
   * Scrolls to a box, and returns its lower left corner in the window's coordinates.
   * @param {Box} box
   */
  reveal(box) {
    const { scroller } = this;
    const bottom = (box.depth + 1) * ROW_HEIGHT;
    scroller.scrollTop = Math.min(
      Math.max(scroller.scrollTop, bottom - scroller.clientHeight),
      bottom - ROW_HEIGHT,
    );
    const { left, top } = this.canvas.getBoundingClientRect();
    return { x: left + this.extentOf(box).x, y: top + bottom - scroller.scrollTop };
  }

  /** Asks for one drawing before the next frame, however often it is called. */
  paint() {
    cancelAnimationFrame(this.request);
    this.request = requestAnimationFrame(() => this.draw());
  }

  /** @private */
  draw() {
    const { clientWidth, clientHeight, scrollTop } = this.scroller;
    this.canvas.style.height = `${clientHeight}px`;
    const context = freshContext(this.canvas, clientWidth, clientHeight);
    context.font = this.font;
    // No kerning, so that widths add up, and no ligatures, which turn "0x40" into a product.
    context.textRendering = 'optimizeSpeed';
    context.letterSpacing = '0.05px';
    const end = Math.min(this.rows.length, Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT));
    for (let depth = Math.floor(scrollTop / ROW_HEIGHT); depth < end; depth++) {
      const y = depth * ROW_HEIGHT - scrollTop;
      this.painter.drawRow(context, this.rows[depth], y, this.found, depth < this.focus.depth);
    }
  }

  /** @private */
  refresh() {
    this.layOut();
    this.paint();
  }

  /**
   * Where a box is, even one that is too thin to draw. It must be in line with the focus.
   * @private
   * @param {Box} box
   */
  extentOf(box) {
    const pixelsPerSize = this.scroller.clientWidth / this.focus.size;
    let before = 0;
    for (let it = box; it.parent && it.depth > this.focus.depth; it = it.parent) {
      const siblings = this.tree.childrenOf(it.parent);
      for (let i = 0; siblings[i] !== it; i++) before += siblings[i].size;
    }
    const width = Math.min(box.size, this.focus.size) * pixelsPerSize;
    return { x: before * pixelsPerSize, width };
  }

  /**
   * Places the rows that can be seen at once, and the deeper ones after the next frame.
   * @private
   */
  layOut() {
    const width = this.scroller.clientWidth;
    const inSight = Math.max(mostRows(), Math.ceil(this.scroller.clientHeight / ROW_HEIGHT));
    const first = Math.max(this.focus.depth, Math.ceil(this.scroller.scrollTop / ROW_HEIGHT));
    const rows = (this.rows = lineageOf(this.focus).map((box) => [{ box, x: 0, width }]));
    this.addRows(width / this.focus.size, first + inSight);
    this.point(this.cursor);
    afterNextFrame(() => rows === this.rows && this.addRows(width / this.focus.size, Infinity));
  }

  /**
   * @private
   * @param {number} pixelsPerSize
   * @param {number} limit
   */
  addRows(pixelsPerSize, limit) {
    while (this.rows.length < limit) {
      /** @type {Placed[]} */
      const row = [];
      for (const { box, x } of this.rows[this.rows.length - 1]) {
        if (box) placeChildren(this.tree.childrenOf(box), x, pixelsPerSize, row);
      }
      if (row.length === 0) break;
      this.rows.push(row);
    }
    const height = Math.max(this.rows.length * ROW_HEIGHT, this.scroller.clientHeight);
    byId('sheet').style.height = `${height}px`;
    if (limit === Infinity) this.sayWhatIsBelow();
  }

  /** @private */
  sayWhatIsBelow() {
    const { scrollTop, clientHeight } = this.scroller;
    const below = this.rows.length - Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT);
    byId('below').textContent = below > 0 ? `↓ ${formatCount(below, 'more row')}` : '';
  }
}

/** What the graph takes of the window, unless the reader resizes it. */
function mostRows() {
  return Math.floor((0.62 * innerHeight) / ROW_HEIGHT);
}

/**
 * Thin children become one bar. Left out, they would look like their parent's own weight.
 * @param {Box[]} children
 * @param {number} x
 * @param {number} pixelsPerSize
 * @param {Placed[]} placed The row to add them to.
 */
function placeChildren(children, x, pixelsPerSize, placed) {
  let thin = 0;
  for (const box of children) {
    const width = box.size * pixelsPerSize;
    if (width < THINNEST_BOX) {
      thin += width;
    } else {
      placed.push({ box, x, width });
      x += width;
    }
  }
  if (thin >= 0.5) placed.push({ box: null, x, width: thin });
}
