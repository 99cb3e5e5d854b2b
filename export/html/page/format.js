// Figures, written as the text views write them.

const GROUPED = new Intl.NumberFormat('en-US', { maximumFractionDigits: 0 });

/**
 * @param {number} count
 * @param {string} noun
 */
export function formatCount(count, noun) {
  return `${GROUPED.format(count)} ${noun}${Math.round(count) === 1 ? '' : 's'}`;
}

/**
 * It says "100%" only of the whole and "0%" only of nothing.
 * @param {number} fraction
 */
export function formatShare(fraction) {
  if (!fraction) return '0%';
  if (fraction === 1) return '100%';
  if (fraction < 0.0005) return '<0.1%';
  return `${(100 * (fraction < 1 ? Math.min(fraction, 0.999) : fraction)).toFixed(1)}%`;
}

/** @param {number} fraction */
export function formatSigned(fraction) {
  if (!fraction) return '0%';
  if (Math.abs(fraction) < 0.0005) return '0.0%';
  return `${fraction > 0 ? '+' : '-'}${Math.abs(100 * fraction).toFixed(1)}%`;
}

/**
 * @param {number} value
 * @param {number} base
 * @param {string[]} units
 */
function inThreeDigits(value, base, units) {
  let unit = 0;
  for (; unit < units.length - 1 && value >= base - 0.5; unit++) value /= base;
  return `${value >= 99.95 ? Math.round(value) : Number(value.toPrecision(3))} ${units[unit]}`;
}

/** @param {number} nanos */
export function formatTime(nanos) {
  if (nanos === 0) return '0 s';
  if (nanos < 119.5e9) return inThreeDigits(nanos, 1000, ['ns', 'us', 'ms', 's']);
  const seconds = Math.round(nanos / 1e9);
  const minutes = Math.floor(seconds / 60);
  if (minutes < 60) return `${minutes} min ${seconds % 60} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/**
 * @param {import('./data.js').Data} data
 * @param {number} weight
 */
export function formatWeight(data, weight) {
  if (data.unit === 'nanoseconds') return formatTime(weight);
  if (data.unit === 'count') return GROUPED.format(weight);
  return inThreeDigits(weight, 1024, ['B', 'KiB', 'MiB', 'GiB', 'TiB']);
}

/**
 * @param {string} path
 * @param {number} line 0 if it is unknown.
 */
export function formatPlace(path, line) {
  return line ? `${path}:${line}` : path;
}

/**
 * The whole path and the line of a label's declaration, or what else is known of its place.
 * @param {import('./data.js').Data} data
 * @param {number} label
 */
export function placeOfLabel({ labels }, label) {
  return formatPlace(labels.path[label], labels.line[label]) || labels.where[label];
}

/**
 * The base name of a frame's file, and its line. Empty if the line is unknown.
 * @param {import('./data.js').Data} data
 * @param {number} frame
 */
export function placeOfFrame({ files, frames }, frame) {
  const path = files[frames.file[frame]];
  const line = frames.line[frame];
  return line ? formatPlace(path.slice(path.lastIndexOf('/') + 1), line) : '';
}
