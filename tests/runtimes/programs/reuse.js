// Compiles one short-lived function after another, so that each takes the addresses of the last.
// Prints each one's name, and the monotonic times between which it ran. Needs --expose-gc.
const { writeSync } = require('fs');
const now = process.hrtime.bigint;

function runGeneration(name) {
  const body = `let sum = ${name.length}; while (n-- > 0) sum = (sum * 31 + n) | 0; return sum;`;
  const generated = new Function(`return function ${name}(n) { ${body} }`)();
  const start = now();
  while (now() - start < 100000000n) generated(20000);
  writeSync(1, `${name} ${start} ${now()}\n`);
}

console.log('ready');
process.stdin.once('data', () => {
  for (let generation = 0; generation < 12; generation++) {
    runGeneration(`jitted${generation}`);
    // Code survives its first collections.
    for (let i = 0; i < 3; i++) global.gc();
  }
  process.exit();
});
