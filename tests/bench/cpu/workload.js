// Once told to, does for ever what a web service does: it parses, sorts, renders and hashes.
const crypto = require('crypto');

const orders = Array.from({ length: 2000 }, (_, id) => ({
  id,
  customer: `customer-${(id * 7919) % 311}@example.com`,
  items: Array.from({ length: 1 + (id % 7) }, (__, n) => ({ sku: `sku-${id % 97}-${n}`, cents: id * n })),
}));

function totalsByCustomer(list) {
  const totals = new Map();
  for (const { customer, items } of list) {
    const cents = items.reduce((sum, item) => sum + item.cents, 0);
    totals.set(customer, (totals.get(customer) ?? 0) + cents);
  }
  return [...totals].sort((a, b) => b[1] - a[1]);
}

function render(rows) {
  return rows.map(([name, cents]) => `<li>${name.replace(/@.*/, '')}: ${(cents / 100).toFixed(2)}`);
}

function serve() {
  const page = render(totalsByCustomer(JSON.parse(JSON.stringify(orders)))).join('\n');
  crypto.createHash('sha256').update(page).digest('hex');
  setImmediate(serve);
}

console.log('ready');
process.stdin.once('data', serve);
