// The profile as page_data.cc writes it: the tables of a FrameTree, in columns.

/**
 * @typedef {object} Data
 * @property {'nanoseconds' | 'bytes' | 'count'} unit Of the weights.
 * @property {boolean} isAllocation Whether samples have numbers of objects.
 * @property {boolean} hasSpans Whether each sample lasts from its time for as long as it weighs.
 * @property {'' | 'share' | 'absolute'} scale Empty unless two profiles are compared.
 * @property {string} tags With the next two, the first view.
 * @property {boolean} inverted
 * @property {boolean} byCode
 * @property {string[]} files
 * @property {{name: string[], brief: string[], where: string[], path: string[], line: number[],
 *     kind: number[]}} labels
 * @property {{function: number[], code: number[], file: number[], line: number[],
 *     inlined: number[]}} frames
 * @property {{frame: number[], back: number[]}} nodes A node's parent is `back` rows before it.
 * @property {{side: number[], process: string[], thread: string[], className: string[],
 *     vmTag: number[], vmEntry: number[], userTag: number[]}} contexts Tags are frames, or -1.
 * @property {{leaf: number[], siteBack: number[], context: number[], samples: number[],
 *     weight: number[], variance: number[]}} groups The last three are empty if there are samples.
 * @property {Samples} [samples] A comparison has none.
 */

/**
 * @typedef {object} Samples
 * @property {number} startMicros On the monotonic clock.
 * @property {number} endMicros
 * @property {number[]} gapMicros Since the sample before, or since the start.
 * @property {number[]} group
 * @property {number[]} weight
 * @property {number[]} objects Empty unless they are allocations.
 */

/**
 * @param {string} base64
 * @return {Promise<Data>}
 */
export function decodeData(base64) {
  const packed = atob(base64);
  const bytes = new Uint8Array(packed.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = packed.charCodeAt(i);
  const stream = /** @type {ReadableStream} */ (new Response(bytes).body);
  return new Response(stream.pipeThrough(new DecompressionStream('deflate'))).json();
}
