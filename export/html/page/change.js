// How a part of a profile changed. export/diff/change.cc has the same rule, and derives it.

/** @typedef {import('./selection.js').Measure} Measure */

const STANDARD_ERRORS = 3;

/**
 * @param {Measure[]} part By side.
 * @param {Measure[]} whole
 * @param {boolean} absolute
 */
export function changeOf(part, whole, absolute) {
  const [before, after] = [0, 1].map((side) => {
    const divisor = whole[absolute ? 0 : side].weight;
    // A filter can leave a side with nothing, and then it has no shares.
    if (divisor === 0) return { value: 0, variance: Infinity };
    const typical = whole[side].variance / Math.max(whole[side].samples, 1);
    const inside = part[side].variance + typical;
    const outside = Math.max(whole[side].variance - part[side].variance, 0) + typical;
    const value = part[side].weight / divisor;
    const spread = absolute ? inside : (1 - value) ** 2 * inside + value ** 2 * outside;
    return { value, variance: spread / divisor ** 2 };
  });
  const amount = after.value - before.value;
  const noise = STANDARD_ERRORS * Math.sqrt(before.variance + after.variance);
  const isNoise = Math.abs(amount) <= noise;
  return { before: before.value, after: after.value, amount, noise, isNoise };
}
