import { figureCells, importanceOf, nameCells } from './cells.js';
import { byId, element, makeChoosable } from './dom.js';
import { formatCount } from './format.js';
import { totalsByLabel } from './totals.js';

/** @typedef {import('./tree.js').Tree} Tree */
/** @typedef {'self' | 'total' | 'name' | 'where'} Column */

/** @type {Column[]} */
const COLUMNS = ['self', 'total', 'name', 'where'];
const FIRST_ROWS = 100;

/** The table of functions. It takes over from the rows that the page came with. */
export class FunctionTable {
  /**
   * @param {Tree} tree
   * @param {(label: number) => void} onChoice
   */
  constructor(tree, onChoice) {
    /** @private */
    this.tree = tree;
    /** @private */
    this.onChoice = onChoice;
    /** @type {import('./totals.js').Totals[]} In the order shown. */
    this.totals = [];
    /** @private @type {Map<number, HTMLElement>} By label. */
    this.rows = new Map();
    /** @private @type {Uint8Array | null} */
    this.found = null;
    /** @private @type {Column} */
    this.column = 'self';
    /** @private */
    this.descending = true;
    /** @private */
    this.limit = FIRST_ROWS;
    this.chosen = -1;
    for (const column of COLUMNS) byId(`sort-${column}`).onclick = () => this.sortBy(column);
    byId('more').onclick = () => {
      this.limit *= 5;
      this.render();
    };
  }

  /**
   * @param {Tree} tree
   * @param {Uint8Array | null} found By label: only these get a row.
   */
  show(tree, found) {
    if (tree !== this.tree || this.totals.length === 0) {
      this.tree = tree;
      this.totals = totalsByLabel(tree);
      this.sort();
    }
    this.found = found;
    this.limit = FIRST_ROWS;
    this.render();
  }

  /** @param {number} label */
  mark(label) {
    this.chosen = label;
    this.rows.forEach((row, own) => row.setAttribute('aria-current', String(own === label)));
  }

  /**
   * @private
   * @param {Column} column
   */
  sortBy(column) {
    const isFigure = column === 'self' || column === 'total';
    this.descending = column === this.column ? !this.descending : isFigure;
    this.column = column;
    this.sort();
    this.render();
  }

  /** @private */
  sort() {
    const { column } = this;
    const { data, selection } = this.tree;
    const keyed = this.totals.map((row) => ({
      row,
      key:
        column === 'self' || column === 'total'
          ? importanceOf(selection, row[column])
          : data.labels[column][row.label].toLowerCase(),
      total: importanceOf(selection, row.total),
    }));
    const sign = this.descending ? -1 : 1;
    keyed.sort((a, b) => {
      if (a.key !== b.key) return a.key < b.key ? -sign : sign;
      return b.total - a.total || a.row.label - b.row.label;
    });
    this.totals = keyed.map(({ row }) => row);
    for (const other of COLUMNS) byId(`sort-${other}`).removeAttribute('aria-sort');
    byId(`sort-${column}`).setAttribute('aria-sort', this.descending ? 'descending' : 'ascending');
  }

  /** @private */
  render() {
    const { found } = this;
    const { data, selection } = this.tree;
    const all = found ? this.totals.filter(({ label }) => found[label]) : this.totals;
    const shown = all.slice(0, this.limit);
    const rows = shown.map(({ label, self, total }) => {
      const figures = [...figureCells(selection, self), ...figureCells(selection, total)];
      return element('tr', ...figures, ...nameCells(data, label));
    });
    makeChoosable(rows, (position) => this.onChoice(shown[position].label));
    this.rows = new Map(shown.map(({ label }, position) => [label, rows[position]]));
    this.mark(this.chosen);
    const body = /** @type {HTMLTableElement} */ (byId('functions')).tBodies[0];
    body.replaceChildren();
    for (const row of rows) body.append(row);
    byId('more').hidden = shown.length === all.length;
    byId('more').textContent = `Show more of ${formatCount(all.length, 'row')}`;
  }
}
