// Spends its time in outer > middle > leaf. Run it with --no-turbo-inlining to keep the frames.
function leaf(n) {
  let sum = 0;
  for (let i = 0; i < n; i++) sum = (sum * 31 + i) | 0;
  return sum;
}

function middle(n) {
  return leaf(n) + 1;
}

function outer(n) {
  return middle(n) + 1;
}

console.log('ready');
process.stdin.once('data', () => {
  for (;;) outer(20000);
});
