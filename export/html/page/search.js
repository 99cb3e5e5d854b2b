import { formatShare } from './format.js';
import { describePart } from './tooltip.js';

/**
 * Text matches anywhere in a name, and /text/ is a regular expression. Case matters only if the
 * query has a capital. It throws a SyntaxError for a malformed expression.
 * @param {import('./data.js').Data} data
 * @param {string} query
 * @return {Uint8Array} By label.
 */
export function findLabels({ labels }, query) {
  const isExpression = /^\/.+\/$/.test(query);
  const source = isExpression ? query.slice(1, -1) : query.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
  const pattern = new RegExp(source, query === query.toLowerCase() ? 'i' : '');
  return Uint8Array.from(labels.name, (name) => Number(pattern.test(name)));
}

/**
 * The share of the samples whose path has a match. One with several counts once.
 * @param {import('./tree.js').Tree} tree
 * @param {Uint8Array} found
 */
export function describeMatches({ data, paths, selection }, found) {
  const members = selection.members.filter((group) => paths.holdsAny(group, found));
  if (members.length === 0) return 'No match';
  const part = selection.measure(members);
  if (!data.scale) return `Matched ${describePart(selection, part)}`;
  const { before, after, isNoise } = selection.change(part);
  return `Matched ${formatShare(before)} → ${formatShare(after)}${isNoise ? ' (noise)' : ''}`;
}
