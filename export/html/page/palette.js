// The colours of the canvases. Those of the rest of the page are in style.css.

/** By Label::Kind: its name, hue and saturation. */
export const KINDS = /** @type {[string, number, number][]} */ ([
  ['Program', 24, 92],
  ['Library', 44, 88],
  ['Kernel', 268, 62],
  ['Managed', 172, 50],
  ['Optimized', 128, 48],
  ['Unoptimized', 200, 72],
  ['Stub', 236, 62],
  ['Unknown code', 30, 8],
  ['Tag', 218, 20],
  ['Truncated', 356, 85],
]);
export const TAG_KIND = 8;
export const TRUNCATED_KIND = 9;

/** Tags that mean the same have the same colour in every profile. */
const TAG_HUES = new Map([
  ['Native', 28],
  ['Managed', 140],
  ['Dart', 140],
  ['Kernel', 268],
  ['Runtime', 48],
  ['VM', 232],
  ['Embedder', 84],
  ['Preempted', 4],
  ['GCNewSpace', 352],
  ['GCOldSpace', 322],
  ['CompileOptimized', 182],
  ['CompileUnoptimized', 200],
]);

const PREFERS_DARK = matchMedia('(prefers-color-scheme: dark)');

export function isDark() {
  const chosen = document.documentElement.dataset.theme;
  return chosen ? chosen === 'dark' : PREFERS_DARK.matches;
}

/** @param {() => void} listener */
export function onThemeChange(listener) {
  PREFERS_DARK.addEventListener('change', listener);
}

/**
 * A number in [0, 1) that depends only on the text.
 * @param {string} text
 */
function scatter(text) {
  let hash = 0;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x9e3779b1);
  return (hash >>> 8) / 2 ** 24;
}

export class Palette {
  constructor() {
    this.dark = isDark();
    this.text = this.dark ? '#f1f3f6' : '#1b1f27';
    this.found = this.dark ? 'hsl(308 58% 46%)' : 'hsl(308 88% 76%)';
    /** For boxes too thin to draw one by one, and for changes within the noise. */
    this.neutral = this.dark ? 'hsl(218 9% 27%)' : 'hsl(218 12% 87%)';
  }

  /**
   * @private
   * @param {number} hue
   * @param {number} saturation
   * @param {number} strength From 0, which is close to the background, to 1.
   */
  shade(hue, saturation, strength) {
    if (this.dark) return `hsl(${hue} ${saturation * 0.68}% ${23 + 18 * strength}%)`;
    return `hsl(${hue} ${saturation}% ${90 - 26 * strength}%)`;
  }

  /**
   * Each name gets a slightly different shade, so that neighbours stand apart.
   * @param {number} kind
   * @param {boolean} inlined
   * @param {string} [name]
   */
  ofCode(kind, inlined, name) {
    const [, hue, saturation] = KINDS[kind];
    const offset = name === undefined || kind >= TAG_KIND ? 0 : scatter(name) - 0.5;
    const strength = inlined ? 0.22 : kind === TAG_KIND ? 0.32 : 0.8;
    return this.shade(hue + 10 * offset, saturation, strength - 0.14 * offset);
  }

  /**
   * Red grew and blue shrank. It is strongest for what doubled or halved.
   * @param {{before: number, after: number, isNoise: boolean}} change
   */
  ofChange({ before, after, isNoise }) {
    if (isNoise) return this.neutral;
    const strength = Math.min(1, (2 * Math.abs(after - before)) / Math.max(before, after));
    return this.shade(after > before ? 4 : 214, 88, 0.2 + 0.7 * strength);
  }

  /** @param {string} name */
  ofVmTag(name) {
    if (['Blocked', 'Idle', '[Unknown Tag]'].includes(name)) return 'hsl(218 14% 62%)';
    const hue = TAG_HUES.get(name) || 360 * scatter(name);
    return `hsl(${hue} ${hue < 60 ? 80 : 52}% ${this.dark ? 48 : 60}%)`;
  }
}
