// The cells that the tables share.

import { element } from './dom.js';
import { formatShare, formatSigned, formatWeight } from './format.js';

/** @typedef {import('./selection.js').Measure} Measure */
/** @typedef {import('./selection.js').Selection} Selection */

/**
 * Two cells: a share with its bar and the weight, or a change and the figures before and after.
 * @param {Selection} selection
 * @param {Measure[]} part
 * @param {Measure[]} whole What the share is of. A change is always of the selection.
 */
export function figureCells(selection, part, whole = selection.whole) {
  if (selection.data.scale) {
    const { before, after, amount, noise, isNoise } = selection.change(part);
    const verdict = isNoise ? 'noise' : amount > 0 ? 'grew' : 'shrank';
    const change = element(`td.${verdict}`, (isNoise ? '≈ ' : '') + formatSigned(amount));
    if (noise < Infinity) change.title = `The sampling noise is ±${formatShare(noise)}`;
    return [change, element('td', `${formatShare(before)} → ${formatShare(after)}`)];
  }
  const { weight } = part[0];
  if (weight === 0) return [element('td'), element('td')];
  const share = element('td.share', formatShare(weight / whole[0].weight));
  share.style.setProperty('--width', `${(100 * weight) / whole[0].weight}%`);
  return [share, element('td', formatWeight(selection.data, weight))];
}

/**
 * @param {import('./data.js').Data} data
 * @param {number} label
 */
export function nameCells({ labels }, label) {
  const name = element('td.name', labels.name[label]);
  const where = element('td.where', labels.where[label]);
  name.title = labels.name[label];
  where.title = labels.path[label];
  return [name, where];
}

/**
 * What a table sorts by: the weight, or in a comparison the size of the change. Changes within the
 * noise come after all others.
 * @param {Selection} selection
 * @param {Measure[]} part
 */
export function importanceOf(selection, part) {
  if (!selection.data.scale) return part[0].weight;
  const { amount, isNoise } = selection.change(part);
  return isNoise ? -1 / (1 + Math.abs(amount)) : Math.abs(amount);
}
