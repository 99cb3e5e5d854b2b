// The switches above the graph. They are the only record of the view that was chosen.

import { byId, fieldById } from './dom.js';
import { formatShare } from './format.js';

/** @typedef {import('./data.js').Data} Data */

/** Columns of the contexts, each with a list of that id to choose a value from. */
const FACETS = /** @type {const} */ (['process', 'thread', 'className']);

/**
 * @param {string} id
 * @param {boolean} applies
 */
function offer(id, applies) {
  /** @type {HTMLElement} */ (byId(id).parentElement).hidden = !applies;
}

/**
 * Lists the values heaviest first. An option's value is a context that has it.
 * @param {Data} data
 * @param {Float64Array} weights By context.
 * @param {typeof FACETS[number]} facet
 */
function fillFacet({ contexts, scale }, weights, facet) {
  /** @type {Map<string, {context: number, weight: number}>} */
  const values = new Map();
  let whole = 0;
  weights.forEach((weight, context) => {
    const value = values.get(contexts[facet][context]) || { context, weight: 0 };
    values.set(contexts[facet][context], value);
    value.weight += weight;
    whole += weight;
  });
  byId(facet).append(new Option('All', ''));
  for (const [name, { context, weight }] of [...values].sort((a, b) => b[1].weight - a[1].weight)) {
    const text = scale ? name : `${name} · ${formatShare(weight / whole)}`;
    byId(facet).append(new Option(text, String(context)));
  }
  offer(facet, values.size > 1);
}

/**
 * @param {import('./selection.js').Selection} all
 * @param {() => void} onShape
 * @param {() => void} onFilter
 */
export function setUpControls({ data, weight }, onShape, onFilter) {
  fieldById(data.inverted ? 'inverted' : 'top-down').checked = true;
  fieldById(data.byCode ? 'by-code' : 'by-function').checked = true;
  fieldById('tags').value = data.tags;
  byId('units').hidden = Boolean(data.scale);
  offer('widths', Boolean(data.scale));
  offer('allocators', data.isAllocation);
  const weights = new Float64Array(data.contexts.side.length);
  data.groups.context.forEach((context, group) => (weights[context] += weight[group]));
  for (const facet of FACETS) fillFacet(data, weights, facet);
  for (const id of ['top-down', 'inverted', 'by-function', 'by-code', 'tags', 'allocators']) {
    byId(id).onchange = onShape;
  }
  for (const id of [...FACETS, 'widths']) byId(id).onchange = onFilter;
}

/** @return {import('./paths.js').Shape} */
export function chosenShape() {
  return {
    tags: fieldById('tags').value,
    inverted: fieldById('inverted').checked,
    byCode: fieldById('by-code').checked,
    allocators: fieldById('allocators').checked,
  };
}

/**
 * @param {Data} data
 * @param {number[] | null} window
 * @return {import('./selection.js').Filter}
 */
export function chosenFilter({ contexts }, window) {
  const wanted = FACETS.filter((facet) => fieldById(facet).value !== '').map((facet) => ({
    column: contexts[facet],
    value: contexts[facet][Number(fieldById(facet).value)],
  }));
  return {
    admits: (context) => wanted.every(({ column, value }) => column[context] === value),
    window,
    widths: fieldById('widths').value,
  };
}
