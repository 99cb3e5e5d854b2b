import { legendEntry } from './dom.js';
import { formatShare, formatSigned } from './format.js';
import { KINDS, Palette, TAG_KIND } from './palette.js';

/** @typedef {import('./tree.js').Box} Box */
/** @typedef {{colour: string, figure: string}} Look */

export const ROW_HEIGHT = 19;
const PADDING = 4;
const NARROWEST_TEXT = 26;
// A box's colour is judged from this many of its stacks at most.
const MOST_VOTES = 256;

/** Draws the boxes of one tree, in one theme. */
export class Painter {
  /** @param {import('./tree.js').Tree} tree */
  constructor(tree) {
    this.tree = tree;
    this.data = tree.data;
    this.palette = new Palette();
    /** @private @type {Map<Box, Look>} */
    this.looks = new Map();
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {import('./flame.js').Placed} placed
   * @param {number} y
   * @param {boolean} isFound
   */
  draw(context, { box, x, width }, y, isFound) {
    const look = box ? this.lookOf(box) : { colour: this.palette.neutral, figure: '' };
    context.fillStyle = isFound ? this.palette.found : look.colour;
    context.fillRect(x, y, width - Math.min(1, width / 4), ROW_HEIGHT - 1);
    if (!box || width < NARROWEST_TEXT) return;
    const room = width - 2 * PADDING;
    const [text, textWidth] = this.fitName(context, box.label, room);
    const baseline = y + ROW_HEIGHT - 6;
    context.fillStyle = this.palette.text;
    context.fillText(text, x + PADDING, baseline);
    const figureWidth = context.measureText(look.figure).width;
    if (textWidth + figureWidth + 3 * PADDING > room) return;
    context.globalAlpha *= 0.68;
    context.fillText(look.figure, x + PADDING + room - figureWidth, baseline);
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
  lookOf(box) {
    let look = this.looks.get(box);
    if (look) return look;
    const { selection, root } = this.tree;
    if (this.data.scale) {
      const change = selection.change(selection.measure(box.members));
      const figure = change.isNoise ? '' : formatSigned(change.amount);
      look = { colour: this.palette.ofChange(change), figure };
    } else {
      look = { colour: this.colourOfCode(box), figure: formatShare(box.size / root.size) };
    }
    this.looks.set(box, look);
    return look;
  }

  /**
   * A function can run in several tiers, and be inlined in some. The heaviest gives the colour.
   * @private
   * @param {Box} box
   */
  colourOfCode({ label, depth, members }) {
    if (label < 0) return this.palette.ofCode(TAG_KIND, false);
    const { labels, frames } = this.data;
    const votes = new Array(2 * KINDS.length).fill(0);
    for (let i = 0; i < members.length; i += Math.ceil(members.length / MOST_VOTES)) {
      const frame = this.tree.paths.frameAt(members[i], depth - 1);
      const choice = 2 * labels.kind[frames.code[frame]] + frames.inlined[frame];
      votes[choice] += this.tree.selection.size[members[i]];
    }
    const winner = votes.indexOf(Math.max(...votes));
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
    let width = context.measureText(text).width;
    while (width > room && text.length > 2) {
      const scope = text.indexOf('::');
      const kept = Math.min(Math.floor((text.length * room) / width) - 1, text.length - 2);
      text = scope >= 0 ? text.slice(scope + 2) : `${text.slice(0, Math.max(kept, 1))}…`;
      width = context.measureText(text).width;
    }
    return [text, width];
  }
}
