/** @typedef {import('./paths.js').Paths} Paths */
/** @typedef {import('./selection.js').Selection} Selection */

/**
 * @typedef {object} Box A node of the trie.
 * @property {number} label -1 for the root.
 * @property {number} depth
 * @property {Box | null} parent
 * @property {Int32Array} members The groups whose path holds it.
 * @property {number} size
 * @property {Box[] | null} children Null until they are asked for.
 */

/**
 * A trie that grows only where it is looked at. An inverted one can have millions of nodes, and a
 * screen has room for a few thousand.
 */
export class Tree {
  /**
   * @param {Paths} paths
   * @param {Selection} selection
   */
  constructor(paths, selection) {
    this.paths = paths;
    this.selection = selection;
    this.data = selection.data;
    const members = selection.members.slice();
    const size = members.reduce((sum, group) => sum + selection.size[group], 0);
    /** @type {Box} */
    this.root = { label: -1, depth: 0, parent: null, members, size, children: null };
    /** @private Scratch space: by label plus one, and twice by position among the members. */
    this.slotOfLabel = new Int32Array(this.data.labels.name.length + 1).fill(-1);
    /** @private */
    this.slots = new Int32Array(members.length);
    /** @private */
    this.unsorted = new Int32Array(members.length);
  }

  /**
   * Widest first, and without those that have no width.
   * @param {Box} box
   */
  childrenOf(box) {
    if (!box.children) box.children = this.split(box);
    return box.children;
  }

  /**
   * Sorts a box's members by their next label, in place, so that each child is a stretch of them.
   * @private
   * @param {Box} parent
   * @return {Box[]}
   */
  split(parent) {
    const { members, depth } = parent;
    const { paths, slotOfLabel, slots, unsorted } = this;
    const { size: sizes } = this.selection;
    // Reading the paths waits on memory. In a loop of their own, many reads overlap.
    for (let i = 0; i < members.length; i++) {
      const at = paths.positionOf(members[i], depth);
      slots[i] = at < 0 ? -1 : paths.labels[at];
    }
    const parts = [];
    for (let i = 0; i < members.length; i++) {
      const label = slots[i];
      if (slotOfLabel[label + 1] < 0) {
        slotOfLabel[label + 1] = parts.push({ label, count: 0, size: 0, end: 0 }) - 1;
      }
      const part = parts[(slots[i] = slotOfLabel[label + 1])];
      part.count++;
      part.size += sizes[members[i]];
    }
    let start = 0;
    for (const part of parts) {
      slotOfLabel[part.label + 1] = -1;
      part.end = start;
      start += part.count;
    }
    unsorted.set(members);
    for (let i = 0; i < members.length; i++) members[parts[slots[i]].end++] = unsorted[i];
    return parts
      .filter((part) => part.label >= 0 && part.size > 0)
      .sort((a, b) => b.size - a.size || a.label - b.label)
      .map(({ label, count, size, end }) => {
        const own = members.subarray(end - count, end);
        return { label, depth: depth + 1, parent, members: own, size, children: null };
      });
  }

  /**
   * Sums a box's size by a key of its frames, or of those `offset` rows away. Largest first.
   * @template Key
   * @param {Box} box
   * @param {(frame: number) => Key} keyOf
   * @param {number} offset
   */
  breakDown(box, keyOf, offset = 0) {
    const { paths, selection } = this;
    const byFrame = new Float64Array(this.data.frames.code.length);
    for (const group of box.members) {
      const at = paths.positionOf(group, box.depth - 1 + offset);
      byFrame[paths.frames[at]] += selection.size[group];
    }
    /** @type {Map<Key, number>} */
    const sums = new Map();
    byFrame.forEach((size, frame) => {
      if (size > 0) sums.set(keyOf(frame), (sums.get(keyOf(frame)) || 0) + size);
    });
    return [...sums].sort((a, b) => b[1] - a[1]);
  }

  /**
   * The deepest box along the path that `other` has in another tree.
   * @param {Box} other
   */
  counterpartOf(other) {
    let box = this.root;
    for (const { label } of lineageOf(other).slice(1)) {
      const child = this.childrenOf(box).find((it) => it.label === label);
      if (!child) break;
      box = child;
    }
    return box;
  }

  /**
   * The widest box that has one of the labels, however thin it is, or the root.
   * @param {Uint8Array} labels
   */
  widestOf(labels) {
    const leadsThere = new Uint8Array(this.selection.size.length);
    for (const group of this.root.members) leadsThere[group] = +this.paths.holdsAny(group, labels);
    let best = this.root;
    const pending = [this.root];
    for (let box; (box = pending.pop()); ) {
      if (best !== this.root && box.size <= best.size) continue;
      if (labels[box.label]) best = box;
      else if (box.members.some((group) => leadsThere[group])) {
        for (const child of this.childrenOf(box).slice().reverse()) pending.push(child);
      }
    }
    return best;
  }
}

/**
 * From the root down to the box itself.
 * @param {Box} box
 */
export function lineageOf(box) {
  const lineage = [box];
  while (box.parent) lineage.push((box = box.parent));
  return lineage.reverse();
}
