// Sums by function. As in the profile model, a sample counts once for each label, edge and line,
// however often its stack repeats them.

import { noMeasures } from './selection.js';

/** @typedef {import('./selection.js').Measure} Measure */
/** @typedef {import('./tree.js').Tree} Tree */
/** @typedef {{label: number, self: Measure[], total: Measure[], lastGroup: number}} Totals */

/**
 * @param {Tree} tree
 * @return {Totals[]} Of every label that is on a stack.
 */
export function totalsByLabel({ data, paths, selection }) {
  const { frames, labelOf, start, end } = paths;
  /** @type {(Totals | null)[]} */
  const byLabel = new Array(data.labels.name.length).fill(null);
  const rows = [];
  for (const group of selection.members) {
    for (let at = start[group]; at < end[group]; at++) {
      const label = labelOf[frames[at]];
      let row = byLabel[label];
      if (!row) {
        row = byLabel[label] = { label, self: noMeasures(), total: noMeasures(), lastGroup: -1 };
        rows.push(row);
      }
      if (row.lastGroup !== group) selection.addTo(row.total, group);
      if (at === end[group] - 1) selection.addTo(row.self, group);
      row.lastGroup = group;
    }
  }
  return rows;
}

/**
 * A label's callers and callees by label, and its lines by frame.
 * @param {Tree} tree
 * @param {number} label
 */
export function surroundingsOf({ paths, selection }, label) {
  const { frames, labelOf, start, end } = paths;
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
  for (const group of selection.members) {
    let innermost = -1;
    for (let at = start[group]; at < end[group]; at++) {
      if (labelOf[frames[at]] !== label) continue;
      innermost = at;
      if (at > start[group]) count(callers, labelOf[frames[at - 1]], group);
      if (at < end[group] - 1) count(callees, labelOf[frames[at + 1]], group);
    }
    if (innermost < 0) continue;
    count(lines, frames[innermost], group);
    selection.addTo(total, group);
    if (innermost === end[group] - 1) selection.addTo(self, group);
  }
  return { self, total, callers, callees, lines };
}
