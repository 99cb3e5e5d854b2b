import { legendEntry } from './dom.js';
import { formatShare, formatSigned } from './format.js';
import { KINDS, Palette, TAG_KIND } from './palette.js';

/** @typedef {import('./tree.js').Box} Box */

export const ROW_HEIGHT = 19;
const PADDING = 4;
const NARROWEST_TEXT = 26;
const NARROWEST_SHADED = 12;
const FEWEST_VOTES = 4;
const MOST_VOTES = 64;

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
    /** @private By UTF-16 code unit. Measuring each text whole takes as long as drawing it. */
    this.letterWidths = new Float32Array(1 << 16);
    /** @private By style. */
    this.plainColours = KINDS.flatMap((_, kind) =>
      [false, true].map((inlined) => this.palette.ofCode(kind, inlined)),
    );
    /** @private Scratch space, by style. */
    this.votes = new Float64Array(2 * KINDS.length);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {import('./flame.js').Placed[]} row
   * @param {number} y
   * @param {Uint8Array | null} found By label. All others are faded.
   * @param {boolean} isFaded
   */
  drawRow(context, row, y, found, isFaded) {
    const ratio = devicePixelRatio;
    // Setting the context's state costs more than filling a small box.
    let lastColour = '';
    for (const { box, x, width } of row) {
      const isFound = Boolean(found && box && found[box.label]);
      const colour = isFound ? this.palette.found : this.colourOf(box, width);
      const alpha = isFaded || (found && !isFound) ? 0.5 : 1;
      if (colour !== lastColour) {
        context.fillStyle = lastColour = colour;
        context.globalAlpha = alpha;
      }
      // Edges on whole pixels are sharp, and far quicker to fill.
      const left = Math.round(x * ratio);
      const pixels = Math.round((x + width) * ratio) - left - (width < 2 ? 0 : 1);
      context.fillRect(left / ratio, y, pixels / ratio, ROW_HEIGHT - 1);
      if (!box || width < NARROWEST_TEXT) continue;
      this.drawText(context, box, x, y, width);
      lastColour = '';
    }
  }

  /**
   * @private
   * @param {CanvasRenderingContext2D} context
   * @param {Box} box
   * @param {number} x
   * @param {number} y
   * @param {number} width
   */
  drawText(context, box, x, y, width) {
    const room = width - 2 * PADDING;
    const [text, textWidth] = this.fitName(context, box.label, room);
    const baseline = y + ROW_HEIGHT - 6;
    context.fillStyle = this.palette.text;
    context.fillText(text, x + PADDING, baseline);
    if (textWidth + NARROWEST_TEXT > room) return;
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
   * @param {Box | null} box
   * @param {number} width
   */
  colourOf(box, width) {
    if (!box) return this.palette.neutral;
    // Most boxes are narrow. They get neither a shade of their own nor a long vote.
    if (!this.data.scale && width < NARROWEST_SHADED) {
      return this.plainColours[this.styleOf(box, FEWEST_VOTES)];
    }
    let colour = this.colours.get(box);
    if (colour) return colour;
    if (this.data.scale) {
      colour = this.palette.ofChange(this.changeAt(box));
    } else {
      const style = this.styleOf(box, MOST_VOTES);
      colour = this.palette.ofCode(style >> 1, style % 2 === 1, this.data.labels.name[box.label]);
    }
    this.colours.set(box, colour);
    return colour;
  }

  /**
   * @private
   * @param {CanvasRenderingContext2D} context
   * @param {string} text
   */
  widthOf(context, text) {
    let width = 0;
    for (let i = 0; i < text.length; i++) {
      const unit = text.charCodeAt(i);
      if (!this.letterWidths[unit]) this.letterWidths[unit] = context.measureText(text[i]).width;
      width += this.letterWidths[unit];
    }
    return width;
  }

  /**
   * A function can run in several tiers, and be inlined in some. The heaviest gives the colour.
   * @private
   * @param {Box} box
   * @param {number} voters How many of its stacks to look at.
   * @return {number} Twice the kind, plus one if it is inlined.
   */
  styleOf({ label, depth, members }, voters) {
    if (label < 0) return 2 * TAG_KIND;
    const { labels, frames } = this.data;
    const { paths, selection } = this.tree;
    const votes = this.votes.fill(0);
    let winner = 0;
    for (let i = 0; i < members.length; i += Math.ceil(members.length / voters)) {
      const frame = paths.frames[paths.positionOf(members[i], depth - 1)];
      const choice = 2 * labels.kind[frames.code[frame]] + frames.inlined[frame];
      votes[choice] += selection.size[members[i]];
      if (votes[choice] > votes[winner]) winner = choice;
    }
    return winner;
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
