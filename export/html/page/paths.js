/** @typedef {import('./data.js').Data} Data */

/**
 * @typedef {object} Shape
 * @property {string} tags An order, as --tags spells it.
 * @property {boolean} inverted
 * @property {boolean} byCode
 * @property {boolean} allocators Whether stacks go on past the site that asked for memory.
 */

/**
 * @param {Data} data
 * @param {string} order
 * @return {number[][]} By context: the frames of the tags that lead its paths.
 */
function leadingTags({ contexts }, order) {
  return contexts.vmTag.map((vmTag, context) =>
    order.split('-').flatMap((role) => {
      if (role === 'user') return [contexts.userTag[context]];
      return role === 'vm' ? [vmTag, contexts.vmEntry[context]].filter((tag) => tag >= 0) : [];
    }),
  );
}

/** Every group's stack, laid out flat so that it reads as fast from either end. */
export class Paths {
  /**
   * @param {Data} data
   * @param {Shape} shape
   */
  constructor(data, shape) {
    const { nodes, groups } = data;
    this.shape = shape;
    /** By frame. */
    this.labelOf = new Int32Array(shape.byCode ? data.frames.code : data.frames.function);
    const leads = leadingTags(data, shape.tags);
    /** By group. */
    this.leads = groups.context.map((context) => leads[context]);

    const depths = new Int32Array(nodes.frame.length);
    for (let node = 1; node < depths.length; node++) {
      const hidden = shape.byCode && data.frames.inlined[nodes.frame[node]];
      depths[node] = depths[node - nodes.back[node]] + (hidden ? 0 : 1);
    }
    const leaves = groups.leaf.map((leaf, i) => leaf - (shape.allocators ? 0 : groups.siteBack[i]));
    // Groups that differ only in their context share one stretch of `frames`.
    const startOfLeaf = new Int32Array(depths.length).fill(-1);
    let size = 0;
    for (const leaf of leaves) {
      if (startOfLeaf[leaf] >= 0) continue;
      startOfLeaf[leaf] = size;
      size += depths[leaf];
    }
    /** A group's stack is from its `start` to before its `end`, outermost first. */
    this.frames = new Int32Array(size);
    this.start = new Int32Array(leaves.map((leaf) => startOfLeaf[leaf]));
    this.end = new Int32Array(leaves.map((leaf) => startOfLeaf[leaf] + depths[leaf]));
    startOfLeaf.forEach((start, leaf) => {
      // A hidden frame is overwritten by the caller that it is inlined into.
      for (let node = start < 0 ? 0 : leaf; node > 0; node -= nodes.back[node]) {
        this.frames[start + depths[node] - 1] = nodes.frame[node];
      }
    });
  }

  /**
   * The frame that a group's path has `depth` steps after the root's children, or -1 past its end.
   * @param {number} group
   * @param {number} depth
   */
  frameAt(group, depth) {
    const lead = this.leads[group];
    if (depth < lead.length) return lead[depth];
    const step = depth - lead.length;
    const start = this.start[group];
    const end = this.end[group];
    if (step >= end - start) return -1;
    return this.frames[this.shape.inverted ? end - 1 - step : start + step];
  }

  /**
   * Whether a group's path, tags included, has one of the labels.
   * @param {number} group
   * @param {Uint8Array} labels
   */
  holdsAny(group, labels) {
    for (let at = this.start[group]; at < this.end[group]; at++) {
      if (labels[this.labelOf[this.frames[at]]]) return true;
    }
    return this.leads[group].some((frame) => labels[this.labelOf[frame]]);
  }
}
