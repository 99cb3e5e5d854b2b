// Spends its time in outer > middle > leaf. The smaller its argument, the more of that time goes
// to prologues, epilogues and the stubs between the calls. With 0, the leaf makes garbage.
const size = Number(process.argv[2]);
const kept = [];

function leaf(n) {
  let sum = 0;
  for (let i = 0; i < n; i++) sum = (sum * 31 + i) | 0;
  if (n === 0) kept[(Math.random() * 100000) | 0] = new Array(40);
  return sum;
}

function middle(n) {
  return leaf(n) + 1;
}

function outer(n) {
  return middle(n) + 1;
}

function spin() {
  for (;;) outer(size);
}

console.log('ready');
process.stdin.once('data', spin);
