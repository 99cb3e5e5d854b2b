import { legendEntry } from './dom.js';
import { formatShare, formatSigned } from './format.js';
import { KINDS, Palette, TAG_KIND } from './palette.js';

/** @typedef {import('./tree.js').Box} Box */

export const ROW_HEIGHT = 19;
const PADDING = 4;
const NARROWEST_TEXT = 26;
// A box's colour is judged from this many of its stacks at most.
const MOST_VOTES = 128;

/** Draws the boxes of one tree, in one theme. */
export class Painter {
  /** @param {import('./tree.js').Tree} tree */
  constructor(tree) {
    this.tree = tree;
    this.data = tree.data;
    this.palette = new Palette();
    /** @private @type {Map<Box, string>} */
    this.colours = new Map();
    /** @private @type {Map<Box, ReturnType<typeof import('./change.js').changeOf>>} */
    this.changes = new Map();
    /** @private @type {Map<string, number>} */
    this.textWidths = new Map();
    /** @private Scratch space, by kind and by whether it is inlined. */
    this.votes = new Float64Array(2 * KINDS.length);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {import('./flame.js').Placed} placed
   * @param {number} y
   * @param {boolean} isFound
   */
  draw(context, { box, x, width }, y, isFound) {
    const { palette } = this;
    context.fillStyle = isFound ? palette.found : box ? this.colourOf(box) : palette.neutral;
    // Edges on whole pixels are sharp, and far quicker to fill.
    const left = Math.round(x * devicePixelRatio);
    const pixels = Math.round((x + width) * devicePixelRatio) - left - (width < 2 ? 0 : 1);
    context.fillRect(left / devicePixelRatio, y, pixels / devicePixelRatio, ROW_HEIGHT - 1);
    if (!box || width < NARROWEST_TEXT) return;
    const room = width - 2 * PADDING;
    const [text, textWidth] = this.fitName(context, box.label, room);
    const baseline = y + ROW_HEIGHT - 6;
    context.fillStyle = palette.text;
    context.fillText(text, x + PADDING, baseline);
    const figure = this.figureOf(box);
    const figureWidth = this.widthOf(context, figure);
    if (textWidth + figureWidth + 3 * PADDING > room) return;
    context.globalAlpha *= 0.68;
    context.fillText(figure, x + PADDING + room - figureWidth, baseline);
  }

  /** What the colours in this tree mean. */
  legend() {
    const { palette } = this;
    const { labels, frames, scale } = this.data;
    if (scale) {
      return [
        legendEntry(palette.ofChange({ before: 1, after: 2, isNoise: false }), 'Grew'),
        legendEntry(palette.ofChange({ before: 2, after: 1, isNoise: false }), 'Shrank'),
        legendEntry(palette.neutral, 'Within the sampling noise'),
      ];
    }
    const kinds = [...new Set(frames.code.map((code) => labels.kind[code]))].sort((a, b) => a - b);
    const entries = kinds.map((kind) => legendEntry(palette.ofCode(kind, false), KINDS[kind][0]));
    if (!this.tree.paths.shape.byCode && frames.inlined.includes(1)) {
      entries.push(legendEntry(palette.ofCode(kinds[0], true), 'Faded: inlined'));
    }
    return entries;
  }

  /**
   * @private
   * @param {Box} box
   */
  changeAt(box) {
    const { selection } = this.tree;
    const change = this.changes.get(box) || selection.change(selection.measure(box.members));
    this.changes.set(box, change);
    return change;
  }

  /**
   * @private
   * @param {Box} box
   */
  figureOf(box) {
    if (!this.data.scale) return formatShare(box.size / this.tree.root.size);
    const { amount, isNoise } = this.changeAt(box);
    return isNoise ? '' : formatSigned(amount);
  }

  /**
   * @private
   * @param {Box} box
   */
  colourOf(box) {
    let colour = this.colours.get(box);
    if (colour) return colour;
    colour = this.data.scale ? this.palette.ofChange(this.changeAt(box)) : this.colourOfCode(box);
    this.colours.set(box, colour);
    return colour;
  }

  /**
   * @private
   * @param {CanvasRenderingContext2D} context
   * @param {string} text
   */
  widthOf(context, text) {
    const width = this.textWidths.get(text) || context.measureText(text).width;
    this.textWidths.set(text, width);
    return width;
  }

  /**
   * A function can run in several tiers, and be inlined in some. The heaviest gives the colour.
   * @private
   * @param {Box} box
   */
  colourOfCode({ label, depth, members }) {
    if (label < 0) return this.palette.ofCode(TAG_KIND, false);
    const { labels, frames } = this.data;
    const { paths, selection } = this.tree;
    const votes = this.votes.fill(0);
    let winner = 0;
    for (let i = 0; i < members.length; i += Math.ceil(members.length / MOST_VOTES)) {
      const frame = paths.frames[paths.positionOf(members[i], depth - 1)];
      const choice = 2 * labels.kind[frames.code[frame]] + frames.inlined[frame];
      votes[choice] += selection.size[members[i]];
      if (votes[choice] > votes[winner]) winner = choice;
    }
    return this.palette.ofCode(winner >> 1, winner % 2 === 1, labels.name[label]);
  }

  /**
   * A name loses its outer scopes first, and then its end.
   * @private
   * @param {CanvasRenderingContext2D} context
   * @param {number} label
   * @param {number} room
   * @return {[string, number]} The text and its width.
   */
  fitName(context, label, room) {
    const { brief, name } = this.data.labels;
    let text = (label < 0 ? 'All' : brief[label] || name[label]).slice(0, 400);
    let width = this.widthOf(context, text);
    while (width > room && text.length > 2) {
      const scope = text.indexOf('::');
      const kept = Math.min(Math.floor((text.length * room) / width) - 1, text.length - 2);
      text = scope >= 0 ? text.slice(scope + 2) : `${text.slice(0, Math.max(kept, 1))}…`;
      width = this.widthOf(context, text);
    }
    return [text, width];
  }
}
