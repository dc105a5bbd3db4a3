// Adds members to sets until its input ends, and prints each one that is acknowledged.
const Redis = require("ioredis");
const connection = require("./connection");

const cluster = new Redis.Cluster([connection], { maxRedirections: 100, slotsRefreshTimeout: 200 });
let stopping = false;

async function write(key) {
  for (let number = 0; !stopping; number++) {
    try {
      await cluster.sadd(key, number);
      console.log(key, number);
    } catch {
      await new Promise((resolve) => setTimeout(resolve, 10));
    }
  }
}

cluster.on("error", () => {});
// ioredis does not wait for its own ASKING, which fails if the target dies.
process.on("unhandledRejection", () => {});
process.stdin.resume().on("end", () => (stopping = true));
Promise.all(Array.from({ length: 4 }, (_, i) => write(`{b}js:${i}`))).then(() =>
  cluster.disconnect(),
);
