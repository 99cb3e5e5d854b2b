import { chosenFilter, chosenShape, setUpControls } from './controls.js';
import { showDetail } from './detail.js';
import { afterNextFrame, byId, fieldById } from './dom.js';
import { Flame } from './flame.js';
import { listenToFlame, moveCursor } from './flame_input.js';
import { isDark, onThemeChange, TAG_KIND } from './palette.js';
import { Paths } from './paths.js';
import { describeMatches, findLabels } from './search.js';
import { Selection } from './selection.js';
import { drawStrip } from './strip.js';
import { FunctionTable } from './table.js';
import { hideTooltip } from './tooltip.js';
import { Tree } from './tree.js';
import { WindowPicker } from './window_picker.js';

/** Keeps the parts of the page in step with the controls. */
export class Viewer {
  /** @param {import('./data.js').Data} data */
  constructor(data) {
    this.data = data;
    const all = new Selection(data, chosenFilter(data, null));
    setUpControls(all, () => this.reshape(), () => this.refilter());
    byId('activity').hidden = !data.samples || data.samples.group.length === 0;
    this.picker = data.samples && new WindowPicker(data.samples, () => this.refilter());
    this.tree = new Tree(new Paths(data, chosenShape()), all);
    this.flame = new Flame(this.tree);
    this.table = new FunctionTable(this.tree, (label) => this.choose(label));
    this.listen();
    this.flame.show(this.tree, this.tree.root);
    this.flame.fitHeight();
    // The graph comes first. Until then the table has the rows that the page came with.
    afterNextFrame(() => this.showTable());
  }

  listen() {
    listenToFlame(this.flame, (box) => this.zoom(box));
    new ResizeObserver(() => drawStrip(this.data, this.filter())).observe(byId('strip'));
    onThemeChange(() => this.restyle());
    byId('theme').onclick = () => {
      document.documentElement.dataset.theme = isDark() ? 'light' : 'dark';
      this.restyle();
    };
    byId('search').oninput = () => this.search();
    byId('search').onkeydown = ({ key }) => {
      if (key !== 'Enter' || !this.flame.found) return;
      this.zoom(this.tree.widestOf(this.flame.found));
      this.flame.scroller.focus();
      moveCursor(this.flame, this.flame.focus);
    };
    document.onkeydown = (event) => {
      const isTyping = event.target === byId('search') || event.target instanceof HTMLSelectElement;
      if (isTyping || event.altKey || event.ctrlKey || event.metaKey) return;
      const otherDirection = this.tree.paths.shape.inverted ? 'top-down' : 'inverted';
      if (event.key === '/') byId('search').focus();
      else if (event.key === 'i') byId(otherDirection).click();
      else if (event.key === 'd') byId('theme').click();
      else return;
      event.preventDefault();
    };
  }

  filter() {
    return chosenFilter(this.data, this.picker ? this.picker.window : null);
  }

  reshape() {
    const tree = new Tree(new Paths(this.data, chosenShape()), this.tree.selection);
    this.show(tree, tree.root);
    this.flame.fitHeight();
  }

  refilter() {
    const tree = new Tree(this.tree.paths, new Selection(this.data, this.filter()));
    this.show(tree, tree.counterpartOf(this.flame.focus));
    drawStrip(this.data, this.filter());
  }

  restyle() {
    this.flame.restyle();
    this.flame.paint();
    drawStrip(this.data, this.filter());
  }

  /**
   * @param {Tree} tree
   * @param {import('./tree.js').Box} focus
   */
  show(tree, focus) {
    this.tree = tree;
    hideTooltip();
    this.flame.show(tree, focus);
    this.showTable();
  }

  showTable() {
    this.search();
    const { totals, chosen } = this.table;
    const row = totals.find(({ label }) => label === chosen) || totals[0];
    this.choose(row ? row.label : -1);
  }

  search() {
    const query = fieldById('search').value;
    let found = null;
    try {
      found = query ? findLabels(this.data, query) : null;
      byId('matched').textContent = found ? describeMatches(this.tree, found) : '';
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
      byId('matched').textContent = 'Not a regular expression';
    }
    this.flame.found = found;
    this.flame.paint();
    this.table.show(this.tree, found);
  }

  /** @param {import('./tree.js').Box} box */
  zoom(box) {
    this.flame.zoom(box);
    if (!box.parent || this.data.labels.kind[box.label] === TAG_KIND) return;
    afterNextFrame(() => box === this.flame.focus && this.choose(box.label));
  }

  /** @param {number} label */
  choose(label) {
    this.table.mark(label);
    showDetail(this.tree, label, (other) => this.choose(other));
  }
}
