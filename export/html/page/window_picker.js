import { byId } from './dom.js';
import { formatTime } from './format.js';

// A shorter drag is a click, which clears the window.
const SHORTEST_DRAG = 3;
const HANDLE_REACH = 5;

/** Chooses a window of time on the strip: by dragging, or with the arrow keys on its two ends. */
export class WindowPicker {
  /**
   * @param {import('./data.js').Samples} samples
   * @param {() => void} onChange
   */
  constructor(samples, onChange) {
    /** @private */
    this.start = samples.startMicros;
    /** @private */
    this.span = samples.endMicros - samples.startMicros;
    /** @private */
    this.onChange = onChange;
    /** @type {number[] | null} Half-open, in microseconds since the start. Null for all. */
    this.window = null;
    byId('strip').onpointerdown = (event) => this.drag(event);
    byId('from').onkeydown = (event) => this.nudge(0, event);
    byId('to').onkeydown = (event) => this.nudge(1, event);
    byId('clear-window').onclick = () => this.choose(null);
    this.preview(null);
  }

  /**
   * @private
   * @param {PointerEvent} press
   */
  drag(press) {
    if (press.button !== 0) return;
    const strip = byId('strip');
    const { left, width } = strip.getBoundingClientRect();
    /** @param {PointerEvent} event */
    const timeAt = ({ clientX }) =>
      Math.round(Math.min(Math.max((clientX - left) / width, 0), 1) * this.span);
    // A drag that starts on one end of the window moves that end.
    const reach = (HANDLE_REACH / width) * this.span;
    const held = (this.window || []).findIndex((end) => Math.abs(end - timeAt(press)) <= reach);
    const anchor = this.window && held >= 0 ? this.window[1 - held] : timeAt(press);
    /** @param {PointerEvent} event */
    const windowTo = (event) => {
      const isClick = held < 0 && Math.abs(event.clientX - press.clientX) < SHORTEST_DRAG;
      return isClick ? null : [anchor, timeAt(event)].sort((a, b) => a - b);
    };
    strip.setPointerCapture(press.pointerId);
    strip.onpointermove = (event) => this.preview(windowTo(event));
    strip.onpointerup = strip.onpointercancel = (event) => {
      strip.onpointermove = strip.onpointerup = strip.onpointercancel = null;
      this.choose(event.type === 'pointerup' ? windowTo(event) : this.window);
    };
  }

  /**
   * @private
   * @param {number} end 0 or 1.
   * @param {KeyboardEvent} event
   */
  nudge(end, event) {
    if (event.key === 'Escape') return this.choose(null);
    const direction = event.key === 'ArrowRight' ? 1 : event.key === 'ArrowLeft' ? -1 : 0;
    if (direction === 0) return;
    event.preventDefault();
    const ends = [...(this.window || [0, this.span])];
    const moved = ends[end] + direction * Math.ceil(this.span / (event.shiftKey ? 10 : 100));
    const [least, most] = end === 0 ? [0, ends[1] - 1] : [ends[0] + 1, this.span];
    ends[end] = Math.min(Math.max(moved, least), most);
    this.choose(ends);
  }

  /**
   * @private
   * @param {number[] | null} ends
   */
  choose(ends) {
    this.window = ends && ends[1] > ends[0] && ends[1] - ends[0] < this.span ? ends : null;
    this.preview(this.window);
    this.onChange();
  }

  /**
   * @private
   * @param {number[] | null} ends
   */
  preview(ends) {
    const [from, to] = ends || [0, this.span];
    byId('strip').classList.toggle('chosen', ends !== null);
    byId('shade-before').style.width = `${(100 * from) / this.span}%`;
    byId('shade-after').style.width = `${100 - (100 * to) / this.span}%`;
    for (const [id, time] of Object.entries({ from, to })) {
      byId(id).style.left = `${(100 * time) / this.span}%`;
      byId(id).setAttribute('aria-valuenow', String(Math.round((100 * time) / this.span)));
      byId(id).setAttribute('aria-valuetext', formatTime(1000 * time));
    }
    byId('window').textContent = ends
      ? `Showing ${formatTime(1000 * from)} to ${formatTime(1000 * to)}`
      : 'Drag to select a window';
    byId('window-flags').textContent = `--from ${this.start + from}us --to ${this.start + to}us`;
    byId('window-flags').hidden = byId('clear-window').hidden = !ends;
  }
}
