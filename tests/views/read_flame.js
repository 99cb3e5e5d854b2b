/* eslint-env browser */
// Evaluated in the page. It visits every box with the arrow keys, reads its tooltip, and gives what
// it saw in the folded format: in bytes where the tooltip has them exactly, and else in samples.
(() => {
  const flame = document.getElementById('flame');
  const tooltip = document.getElementById('tooltip');
  const moves = (key) => {
    const before = tooltip.firstChild;
    flame.dispatchEvent(new KeyboardEvent('keydown', { key }));
    return tooltip.firstChild !== before;
  };
  let folded = '';
  const visit = (path) => {
    const figures = tooltip.querySelector('dd').textContent.replace(/,/g, '');
    const total = Number((/(\d+) (B|bytes) /.exec(figures) || /(\d+) samples?$/.exec(figures))[1]);
    let self = total;
    if (moves('ArrowDown')) {
      do self -= visit([...path, tooltip.firstChild.textContent]);
      while (moves('ArrowRight'));
      moves('ArrowUp');
    }
    if (self !== 0) folded += `${path.join(';')} ${self}\n`;
    return total;
  };
  // Without this, the browser would lay the page out again for every box.
  document.body.hidden = true;
  moves('Escape');
  visit([]);
  document.body.hidden = false;
  moves('Escape');
  return folded;
})();
