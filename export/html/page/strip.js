// The picture of activity over time, stacked by VM tag.

import { byId, element, freshContext, legendEntry } from './dom.js';
import { formatShare, formatTime } from './format.js';
import { Palette } from './palette.js';
import { weightInside } from './selection.js';

/** @typedef {import('./data.js').Data} Data */
/** @typedef {import('./data.js').Samples} Samples */

const NARROWEST_BAR = 4;
// With fewer, the bars would show mostly chance.
const SAMPLES_PER_BAR = 16;
const FEWEST_BARS = 40;
const MOST_TAGS_IN_LEGEND = 8;
const PIXELS_PER_MARK = 110;

/**
 * Shares a sample's weight among the bars that it touches. What lies beyond them is left out.
 * @param {Float64Array} bars
 * @param {number} from In bars.
 * @param {number} to
 * @param {number} weight
 */
function spread(bars, from, to, weight) {
  for (let bar = Math.max(Math.floor(from), 0); bar <= to && bar < bars.length; bar++) {
    const overlap = Math.min(bar + 1, to) - Math.max(bar, from);
    bars[bar] += to > from ? (weight * overlap) / (to - from) : weight;
  }
}

/**
 * Heaviest first. `weight` is what lies in the window.
 * @param {Data} data
 * @param {Samples} samples
 * @param {import('./selection.js').Filter} filter
 * @param {number} barCount
 */
function layersOf(data, samples, filter, barCount) {
  const { contexts, frames, groups, hasSpans, labels, unit } = data;
  /** @type {Map<number, {name: string, bars: Float64Array, all: number, weight: number}>} */
  const layers = new Map();
  const layerOfContext = contexts.vmTag.map((tag, context) => {
    if (!filter.admits(context)) return undefined;
    const name = labels.name[frames.function[tag]];
    const layer = layers.get(tag) || { name, bars: new Float64Array(barCount), all: 0, weight: 0 };
    layers.set(tag, layer);
    return layer;
  });
  const span = samples.endMicros - samples.startMicros;
  const shown = filter.window || [0, Infinity];
  for (let i = 0, time = 0; i < samples.group.length; i++) {
    time += samples.gapMicros[i];
    const layer = layerOfContext[groups.context[samples.group[i]]];
    if (!layer) continue;
    const weight = samples.weight[i];
    const length = unit === 'nanoseconds' ? weight / 1000 : 0;
    // A CPU sample stands for the time around it.
    const start = hasSpans ? time : time - length / 2;
    spread(layer.bars, (start / span) * barCount, ((start + length) / span) * barCount, weight);
    layer.all += weight;
    layer.weight += Math.max(weightInside(data, time, weight, shown), 0);
  }
  return [...layers.values()].sort((a, b) => b.all - a.all);
}

/**
 * Marks at round times since the start.
 * @param {number} span In microseconds.
 * @param {number} width
 */
function drawAxis(span, width) {
  const least = (span * PIXELS_PER_MARK) / width;
  const unit = least > 1800e6 ? 3600e6 : least > 30e6 ? 60e6 : 10 ** Math.floor(Math.log10(least));
  const multiple = [1, 2, 5, 10, 30].find((it) => it * unit >= least) || Math.ceil(least / unit);
  const marks = [];
  for (let time = 0; time < span * (1 - 50 / width); time += multiple * unit) {
    marks.push(element('span', formatTime(1000 * time)));
    marks[marks.length - 1].style.left = `${(100 * time) / span}%`;
  }
  byId('axis').replaceChildren(...marks);
}

/**
 * @param {Data} data
 * @param {import('./selection.js').Filter} filter
 */
export function drawStrip(data, filter) {
  const { samples } = data;
  const { clientWidth: width, clientHeight: height } = byId('strip');
  if (!samples || width === 0) return;
  const wanted = Math.max(FEWEST_BARS, samples.group.length / SAMPLES_PER_BAR);
  const barCount = Math.ceil(Math.min(wanted, width / NARROWEST_BAR));
  const layers = layersOf(data, samples, filter, barCount);
  const tops = new Float64Array(barCount);
  const peak = Math.max(...tops.map((_, bar) => layers.reduce((sum, it) => sum + it.bars[bar], 0)));

  const palette = new Palette();
  const canvas = /** @type {HTMLCanvasElement} */ (byId('strip').firstElementChild);
  const context = freshContext(canvas, width, height);
  for (const { name, bars } of layers) {
    context.fillStyle = palette.ofVmTag(name);
    bars.forEach((weight, bar) => {
      const [left, right] = [bar, bar + 1].map((edge) => Math.round((edge * width) / barCount));
      tops[bar] += (weight / peak) * height;
      context.fillRect(left, height - tops[bar], right - left - 1, (weight / peak) * height);
    });
  }

  const whole = layers.reduce((sum, { weight }) => sum + weight, 0);
  const entries = layers.slice(0, MOST_TAGS_IN_LEGEND).map(({ name, weight }) => {
    return legendEntry(palette.ofVmTag(name), `${name} ${formatShare(weight / whole)}`);
  });
  const unlisted = layers.length - entries.length;
  if (unlisted > 0) entries.push(element('span', `${unlisted} more`));
  byId('tag-legend').replaceChildren(...entries);
  drawAxis(samples.endMicros - samples.startMicros, width);
}
