// Fills V8's heap, buffers and a growing WebAssembly memory, in the main thread and in a worker.
const { createHash } = require("crypto");
const { Worker, isMainThread } = require("worker_threads");

const hash = createHash("sha256");
const memory = new WebAssembly.Memory({ initial: 1 });
for (let round = 0; round < 8; round++) {
  hash.update(JSON.stringify(Array.from({ length: 50000 }, (_, id) => ({ id, text: `${round} ${id}` }))));
  hash.update(Buffer.alloc(6 << 20, round));
  const start = memory.grow(48) << 16;
  new Uint8Array(memory.buffer).fill(round, start);
}
console.log(isMainThread ? "main" : "worker", hash.update(new Uint8Array(memory.buffer)).digest("hex"));
if (isMainThread) new Worker(__filename);
