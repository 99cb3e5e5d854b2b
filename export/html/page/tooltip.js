import { byId, element } from './dom.js';
import { formatCount, formatShare, formatSigned, formatWeight } from './format.js';
import { placeOfFrame, placeOfLabel } from './format.js';
import { KINDS, TAG_KIND, TRUNCATED_KIND } from './palette.js';

/** @typedef {import('./selection.js').Measure} Measure */
/** @typedef {import('./selection.js').Selection} Selection */
/** @typedef {import('./tree.js').Box} Box */
/** @typedef {import('./tree.js').Tree} Tree */

const MOST_PARTS = 3;

/** @type {Box | null} */
let describedBox = null;

/**
 * "12.5% · 1.5 s · 1,500 samples". Sizes come with their 95% confidence interval.
 * @param {import('./data.js').Data} data
 * @param {Measure} measure
 * @param {number} share
 */
function describeMeasure(data, { samples, weight, variance, objects }, share) {
  const parts = [formatShare(share), formatWeight(data, weight)];
  if (data.unit === 'count') {
    parts[1] = formatCount(weight, 'event');
  } else if (data.isAllocation && variance > 0) {
    parts[1] += ` ±${formatShare((1.96 * Math.sqrt(variance)) / weight)}`;
  } else if (data.unit === 'bytes' && weight >= 1024) {
    parts.push(formatCount(weight, 'byte'));
  }
  if (objects > 0) parts.push((variance > 0 ? 'about ' : '') + formatCount(objects, 'object'));
  return [...parts, formatCount(samples, 'sample')].join(' · ');
}

/**
 * A part of the selection in words: its size, or in a comparison its change.
 * @param {Selection} selection
 * @param {Measure[]} part
 */
export function describePart(selection, part) {
  if (!selection.data.scale) return describeMeasure(selection.data, part[0], selection.share(part));
  const { amount, noise, isNoise } = selection.change(part);
  if (noise === Infinity) return 'one side has no samples';
  const verdict = isNoise ? 'within' : 'beyond';
  return `${formatSigned(amount)}, ${verdict} the noise of ±${formatShare(noise)}`;
}

/**
 * @param {Tree} tree
 * @param {Box} box
 * @return {string[][]} Pairs of a term and its value.
 */
function figuresOf({ data, paths, selection }, box) {
  const total = selection.measure(box.members);
  const figures = [];
  if (data.scale) {
    const { before, after } = selection.change(total);
    figures.push(['Before', describeMeasure(data, total[0], before)]);
    figures.push(['After', describeMeasure(data, total[1], after)]);
  }
  figures.push(['Total', describePart(selection, total)]);
  const ending = box.members.filter((group) => paths.positionOf(group, box.depth) < 0);
  if (!paths.shape.inverted && ending.length > 0) {
    figures.push(['Self', describePart(selection, selection.measure(ending))]);
  }
  return figures;
}

/**
 * The kinds of code and the lines that a box's weight came from.
 * @param {Tree} tree
 * @param {Box} box
 * @return {string[][]}
 */
function originsOf(tree, box) {
  const { data } = tree;
  const kind = data.labels.kind[box.label];
  if (kind === TRUNCATED_KIND) return [['Meaning', 'These stacks lack their outer frames.']];
  // Lines move from one build to the next, and a comparison has no regions.
  if (!box.parent || kind === TAG_KIND || data.scale) return [];
  /** @param {number} size */
  const shareOf = (size) => `(${formatShare(size / box.size)})`;
  /** @type {(keyOf: (frame: number) => string, offset?: number) => string} */
  const list = (keyOf, offset) =>
    tree
      .breakDown(box, keyOf, offset)
      .filter(([key]) => key)
      .slice(0, MOST_PARTS)
      .map(([key, size]) => key + (size < 0.9995 * box.size ? ` ${shareOf(size)}` : ''))
      .join(' · ');
  /** @param {number} frame */
  const kindOf = (frame) =>
    KINDS[data.labels.kind[data.frames.code[frame]]][0] +
    (data.frames.inlined[frame] ? ', inlined' : '');
  /** @param {number} frame */
  const lineOf = (frame) => placeOfFrame(data, frame);
  const hasCaller = !tree.paths.shape.inverted && box.depth > 1;
  return [
    ['Code', list(kindOf)],
    ['Lines', list(lineOf)],
    ['Called at', hasCaller ? list(lineOf, -1) : ''],
  ].filter(([, value]) => value);
}

/**
 * @param {Tree} tree
 * @param {Box} box
 * @param {{x: number, y: number}} corner Its upper left, if there is room.
 */
export function showTooltip(tree, box, { x, y }) {
  const tooltip = byId('tooltip');
  if (box !== describedBox) {
    describedBox = box;
    const terms = [...figuresOf(tree, box), ...originsOf(tree, box)];
    tooltip.replaceChildren(
      element('h3', box.parent ? tree.data.labels.name[box.label] : 'All'),
      element('code', box.parent ? placeOfLabel(tree.data, box.label) : ''),
      element('dl', ...terms.flatMap(([term, text]) => [element('dt', term), element('dd', text)])),
    );
  }
  tooltip.hidden = false;
  const { offsetWidth, offsetHeight } = tooltip;
  const { clientWidth, clientHeight } = document.documentElement;
  const above = y - offsetHeight - 28;
  tooltip.style.left = `${Math.max(4, Math.min(x, clientWidth - offsetWidth - 8))}px`;
  tooltip.style.top = `${y + offsetHeight + 8 > clientHeight && above > 0 ? above : y + 4}px`;
}

export function hideTooltip() {
  byId('tooltip').hidden = true;
}
