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
    const labelOf = shape.byCode ? data.frames.code : data.frames.function;
    const depths = new Int32Array(nodes.frame.length);
    for (let node = 1; node < depths.length; node++) {
      const hidden = shape.byCode && data.frames.inlined[nodes.frame[node]];
      depths[node] = depths[node - nodes.back[node]] + (hidden ? 0 : 1);
    }

    // `frames` has the tags of each context, and then each distinct stack, outermost first.
    const leads = leadingTags(data, shape.tags);
    let size = 0;
    const startOfLead = leads.map((lead) => (size += lead.length) - lead.length);
    const startOfLeaf = new Int32Array(depths.length).fill(-1);
    /** By group. Its stack is from `start` to before `end`. */
    this.start = new Int32Array(groups.leaf.length);
    this.end = new Int32Array(groups.leaf.length);
    /** @private */
    this.leadStart = new Int32Array(groups.leaf.length);
    /** @private */
    this.leadLength = new Uint8Array(groups.leaf.length);
    groups.context.forEach((context, group) => {
      const leaf = groups.leaf[group] - (shape.allocators ? 0 : groups.siteBack[group]);
      if (startOfLeaf[leaf] < 0) startOfLeaf[leaf] = (size += depths[leaf]) - depths[leaf];
      this.start[group] = startOfLeaf[leaf];
      this.end[group] = startOfLeaf[leaf] + depths[leaf];
      this.leadStart[group] = startOfLead[context];
      this.leadLength[group] = leads[context].length;
    });

    const frames = new Int32Array(size);
    frames.set(leads.flat());
    for (let leaf = 1; leaf < depths.length; leaf++) {
      const start = startOfLeaf[leaf];
      // A hidden frame is overwritten by the caller that it is inlined into.
      for (let node = start < 0 ? 0 : leaf; node > 0; node -= nodes.back[node]) {
        frames[start + depths[node] - 1] = nodes.frame[node];
      }
    }
    const labels = new Int32Array(size);
    for (let at = 0; at < size; at++) labels[at] = labelOf[frames[at]];
    this.frames = frames;
    /** The label of each of `frames`. */
    this.labels = labels;
  }

  /**
   * Where in `frames` a group's path is, `depth` steps below the root's children. -1 past its end.
   * @param {number} group
   * @param {number} depth
   */
  positionOf(group, depth) {
    const step = depth - this.leadLength[group];
    if (step < 0) return this.leadStart[group] + depth;
    const start = this.start[group];
    const end = this.end[group];
    if (step >= end - start) return -1;
    return this.shape.inverted ? end - 1 - step : start + step;
  }

  /**
   * Whether a group's path, tags included, has one of the labels.
   * @param {number} group
   * @param {Uint8Array} wanted By label.
   */
  holdsAny(group, wanted) {
    const length = this.leadLength[group] + this.end[group] - this.start[group];
    for (let depth = 0; depth < length; depth++) {
      if (wanted[this.labels[this.positionOf(group, depth)]]) return true;
    }
    return false;
  }
}
