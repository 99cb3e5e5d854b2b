// Keeps what leakBuffer allocates, and drops what churnBuffer does.
const kept = [];
function leakBuffer() { kept.push(Buffer.alloc(200000)); }
function churnBuffer() { return Buffer.alloc(20000).length; }
function serve() {
  for (let i = 0; i < 500; i++) {
    leakBuffer();
    churnBuffer();
  }
  console.log("served");
}
process.stdin.on("data", serve);
console.log("ready");
