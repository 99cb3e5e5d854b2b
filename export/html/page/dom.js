// Names reach the document only through these, and so only as text.

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} id Of an input, a select or a button. */
export function fieldById(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

/**
 * @param {string} tag With a class after a dot, if it has one: "td.name".
 * @param {(Node | string)[]} children
 */
export function element(tag, ...children) {
  const [name, className] = tag.split('.');
  const made = document.createElement(name);
  if (className) made.className = className;
  for (const child of children) made.append(child);
  return made;
}

/**
 * @param {string} colour
 * @param {string} text
 */
export function legendEntry(colour, text) {
  const swatch = element('i');
  swatch.style.background = colour;
  return element('span', swatch, text);
}

/**
 * Clears a canvas, and returns a context that draws in CSS pixels at the screen's resolution.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function freshContext(canvas, width, height) {
  const [columns, rows] = [width, height].map((length) => Math.round(length * devicePixelRatio));
  // Setting either allocates the pixels anew, even if it has not changed.
  if (canvas.width !== columns) canvas.width = columns;
  if (canvas.height !== rows) canvas.height = rows;
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, width + 1, height + 1);
  return context;
}

/**
 * Runs it once the next frame has been shown.
 * @param {() => void} task
 */
export function afterNextFrame(task) {
  requestAnimationFrame(() => requestAnimationFrame(task));
}

/**
 * Makes rows one stop of the Tab key. The arrows move among them, and Enter chooses one.
 * @param {HTMLElement[]} rows
 * @param {(position: number) => void} choose
 */
export function makeChoosable(rows, choose) {
  rows.forEach((row, position) => {
    row.tabIndex = position === 0 ? 0 : -1;
    row.onclick = () => choose(position);
    row.onfocus = () => rows.forEach((other) => (other.tabIndex = other === row ? 0 : -1));
    row.onkeydown = (event) => {
      const step = event.key === 'ArrowDown' ? 1 : event.key === 'ArrowUp' ? -1 : 0;
      if (step === 0 && event.key !== 'Enter') return;
      event.preventDefault();
      if (step === 0) choose(position);
      else if (rows[position + step]) rows[position + step].focus();
    };
  });
}
