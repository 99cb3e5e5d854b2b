import { decodeData } from './data.js';
import { byId } from './dom.js';
import { Viewer } from './viewer.js';

async function main() {
  try {
    const data = await decodeData(byId('data').textContent || '');
    document.body.classList.add('ready');
    new Viewer(data);
  } catch (error) {
    document.body.classList.remove('ready');
    byId('failure').hidden = false;
    byId('failure').textContent =
      `The graph cannot be drawn (${error}). Write the file again, or use a newer browser.`;
  }
}

main();
