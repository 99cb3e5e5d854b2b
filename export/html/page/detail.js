// The pane beside the table: one function's callers, callees and lines.

import { figureCells, importanceOf, nameCells } from './cells.js';
import { byId, element, makeChoosable } from './dom.js';
import { formatCount, placeOfFrame, placeOfLabel } from './format.js';
import { describePart } from './tooltip.js';
import { surroundingsOf } from './totals.js';

/** @typedef {import('./selection.js').Measure} Measure */
/** @typedef {import('./tree.js').Tree} Tree */

const MOST_NEIGHBOURS = 12;

/**
 * Frames of one line differ in their region, or in being inlined.
 * @param {import('./data.js').Data} data
 * @param {Map<number, {measures: Measure[]}>} byFrame
 */
function sumByLine(data, byFrame) {
  /** @type {Map<string, {measures: Measure[]}>} */
  const byLine = new Map();
  byFrame.forEach((sum, frame) => {
    const line = placeOfFrame(data, frame);
    const known = byLine.get(line);
    if (known) known.measures[0].weight += sum.measures[0].weight;
    else if (line) byLine.set(line, sum);
  });
  return byLine;
}

/**
 * @param {Tree} tree
 * @param {number} label -1 for none.
 * @param {(label: number) => void} onChoice
 */
export function showDetail(tree, label, onChoice) {
  const { data, selection } = tree;
  const pane = byId('detail');
  if (label < 0) return pane.replaceChildren(element('p', 'No samples are selected.'));
  const { self, total, callers, callees, lines } = surroundingsOf(tree, label);

  /**
   * @template {number | string} Key A label, or text.
   * @param {string} title
   * @param {Map<Key, {measures: Measure[]}>} sums
   */
  const list = (title, sums) => {
    if (sums.size === 0) return '';
    const shown = [...sums]
      .map(([key, { measures }]) => ({ key, measures, rank: importanceOf(selection, measures) }))
      .sort((a, b) => b.rank - a.rank)
      .slice(0, MOST_NEIGHBOURS);
    const rows = shown.map(({ key, measures }) => {
      const names = typeof key === 'number' ? nameCells(data, key) : [element('td.name', key)];
      return element('tr', ...figureCells(selection, measures, total), ...names);
    });
    if (typeof shown[0].key === 'number') {
      makeChoosable(rows, (position) => onChoice(Number(shown[position].key)));
    }
    const remarks = data.scale ? [] : ['shares of its total'];
    const unshown = sums.size - shown.length;
    if (unshown > 0) remarks.push(`${formatCount(unshown, 'other')} not shown`);
    const table = element('table', element('caption', title, element('span', remarks.join('; '))));
    table.append(element('tbody', ...rows));
    table.id = title.toLowerCase();
    return table;
  };

  const hadFocus = pane.contains(document.activeElement);
  pane.replaceChildren(
    element('h2', data.labels.name[label]),
    element('code', placeOfLabel(data, label)),
    element('p', `Total ${describePart(selection, total)}`),
    element('p', `Self ${describePart(selection, self)}`),
    list('Callers', callers),
    list('Callees', callees),
    data.scale ? '' : list('Lines', sumByLine(data, lines)),
  );
  const firstRow = /** @type {HTMLElement | null} */ (pane.querySelector('[tabindex]'));
  if (hadFocus && firstRow) firstRow.focus({ preventScroll: true });
}
