import { changeOf } from './change.js';

/** @typedef {import('./data.js').Data} Data */
/** @typedef {{samples: number, weight: number, variance: number, objects: number}} Measure */

/**
 * @typedef {object} Filter
 * @property {(context: number) => boolean} admits
 * @property {number[] | null} window Half-open, in microseconds since the start.
 * @property {string} widths In a comparison, whose weights set them: both, before or after.
 */

/** @return {Measure[]} By side. A lone profile is all on the first. */
export function noMeasures() {
  return [
    { samples: 0, weight: 0, variance: 0, objects: 0 },
    { samples: 0, weight: 0, variance: 0, objects: 0 },
  ];
}

/**
 * The part of a sample's weight that lies in a window, or -1 if the sample is outside it.
 * @param {Data} data
 * @param {number} time In microseconds since the start.
 * @param {number} weight
 * @param {number[]} window
 */
export function weightInside({ hasSpans }, time, weight, window) {
  if (!hasSpans) return time >= window[0] && time < window[1] ? weight : -1;
  const micros = Math.min(time + weight / 1000, window[1]) - Math.max(time, window[0]);
  return micros > 0 ? 1000 * micros : -1;
}

/** The samples that a filter keeps, summed by group. */
export class Selection {
  /**
   * @param {Data} data
   * @param {Filter} filter
   */
  constructor(data, filter) {
    const { groups, contexts } = data;
    this.data = data;
    const count = groups.context.length;
    this.samples = new Float64Array(count);
    this.weight = new Float64Array(count);
    this.variance = new Float64Array(count);
    this.objects = new Float64Array(count);
    this.samples.set(groups.samples);
    this.weight.set(groups.weight);
    this.variance.set(groups.variance);
    this.side = new Uint8Array(groups.context.map((context) => contexts.side[context]));
    if (data.samples) this.sumWindow(data.samples, filter.window || [0, Infinity]);

    const admitted = contexts.side.map((_, context) => filter.admits(context));
    /** The groups that have samples, in any order. */
    this.members = new Int32Array(count)
      .map((_, group) => group)
      .filter((group) => this.samples[group] > 0 && admitted[groups.context[group]]);
    this.whole = this.measure(this.members);

    const factors = ['after', 'before'].map((other, side) => {
      if (filter.widths === other) return 0;
      return data.scale === 'share' ? 1 / (this.whole[side].weight || 1) : 1;
    });
    /** What each group adds to the width of a box. */
    this.size = this.weight.map((weight, group) => weight * factors[this.side[group]]);
  }

  /**
   * @private
   * @param {import('./data.js').Samples} samples
   * @param {number[]} window
   */
  sumWindow(samples, window) {
    for (let i = 0, time = 0; i < samples.group.length; i++) {
      time += samples.gapMicros[i];
      const weight = weightInside(this.data, time, samples.weight[i], window);
      if (weight < 0) continue;
      const group = samples.group[i];
      this.samples[group]++;
      this.weight[group] += weight;
      if (!this.data.isAllocation) continue;
      this.objects[group] += samples.objects[i];
      this.variance[group] += weight * weight * (1 - 1 / Math.max(samples.objects[i], 1));
    }
  }

  /**
   * @param {Measure[]} measures
   * @param {number} group
   */
  addTo(measures, group) {
    const measure = measures[this.side[group]];
    measure.samples += this.samples[group];
    measure.weight += this.weight[group];
    measure.variance += this.variance[group];
    measure.objects += this.objects[group];
  }

  /** @param {Int32Array} members */
  measure(members) {
    const measures = noMeasures();
    for (let i = 0; i < members.length; i++) this.addTo(measures, members[i]);
    return measures;
  }

  /** @param {Measure[]} part */
  share(part) {
    return part[0].weight / this.whole[0].weight;
  }

  /** @param {Measure[]} part */
  change(part) {
    return changeOf(part, this.whole, this.data.scale === 'absolute');
  }
}
