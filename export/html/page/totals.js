// Sums by function. As in the profile model, a sample counts once for each label, edge and line,
// however often its stack repeats them.

import { noMeasures } from './selection.js';

/** @typedef {import('./selection.js').Measure} Measure */
/** @typedef {import('./tree.js').Tree} Tree */
/** @typedef {{label: number, self: Measure[], total: Measure[]}} Totals */

/**
 * @param {Tree} tree
 * @return {Totals[]} Of every label that is on a stack.
 */
export function totalsByLabel({ data, paths, selection }) {
  const { labels, start, end } = paths;
  // This runs for every frame of every stack. The fields of a Measure lie side by side, for each
  // side of each label.
  const [selfSums, totalSums] = [0, 1].map(() => new Float64Array(8 * data.labels.name.length));
  const lastGroups = new Int32Array(data.labels.name.length).fill(-1);
  for (const group of selection.members) {
    const samples = selection.samples[group];
    const weight = selection.weight[group];
    const variance = selection.variance[group];
    const objects = selection.objects[group];
    /** @type {(sums: Float64Array, label: number) => void} */
    const add = (sums, label) => {
      const at = 8 * label + 4 * selection.side[group];
      sums[at] += samples;
      sums[at + 1] += weight;
      sums[at + 2] += variance;
      sums[at + 3] += objects;
    };
    for (let at = start[group]; at < end[group]; at++) {
      if (lastGroups[labels[at]] !== group) add(totalSums, labels[at]);
      lastGroups[labels[at]] = group;
    }
    add(selfSums, labels[end[group] - 1]);
  }
  /** @type {(sums: Float64Array, label: number) => Measure[]} */
  const measuresIn = (sums, label) =>
    [8 * label, 8 * label + 4].map((at) => ({
      samples: sums[at],
      weight: sums[at + 1],
      variance: sums[at + 2],
      objects: sums[at + 3],
    }));
  return [...lastGroups.keys()]
    .filter((label) => lastGroups[label] >= 0)
    .map((label) => ({
      label,
      self: measuresIn(selfSums, label),
      total: measuresIn(totalSums, label),
    }));
}

/**
 * A label's callers and callees by label, and its lines by frame.
 * @param {Tree} tree
 * @param {number} label
 */
export function surroundingsOf({ paths, selection }, label) {
  const { frames, labels, start, end } = paths;
  /** @type {Map<number, {measures: Measure[], lastGroup: number}>[]} */
  const [callers, callees, lines] = [new Map(), new Map(), new Map()];
  /** @type {(sums: typeof callers, key: number, group: number) => void} */
  const count = (sums, key, group) => {
    let sum = sums.get(key);
    if (!sum) sums.set(key, (sum = { measures: noMeasures(), lastGroup: -1 }));
    if (sum.lastGroup !== group) selection.addTo(sum.measures, group);
    sum.lastGroup = group;
  };
  const self = noMeasures();
  const total = noMeasures();
  for (let i = 0; i < selection.members.length; i++) {
    const group = selection.members[i];
    let innermost = -1;
    for (let at = start[group], stop = end[group]; at < stop; at++) {
      if (labels[at] !== label) continue;
      innermost = at;
      if (at > start[group]) count(callers, labels[at - 1], group);
      if (at < end[group] - 1) count(callees, labels[at + 1], group);
    }
    if (innermost < 0) continue;
    count(lines, frames[innermost], group);
    selection.addTo(total, group);
    if (innermost === end[group] - 1) selection.addTo(self, group);
  }
  return { self, total, callers, callees, lines };
}
