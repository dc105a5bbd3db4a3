// Counts in ten keys of one slot, which the test keeps moving.
const assert = require("node:assert/strict");
const Redis = require("ioredis");
const connection = require("./connection");

async function count(cluster, key) {
  for (let expected = 1; expected <= 200; expected++) {
    const counted =
      expected % 2
        ? await cluster.incr(key)
        : await cluster.eval("return redis.call('incr', KEYS[1])", 1, key);
    assert.equal(counted, expected);
  }
}

async function main() {
  const cluster = new Redis.Cluster([connection], { maxRedirections: 1000 });

  await Promise.all(Array.from({ length: 10 }, (_, i) => count(cluster, `{b}js:${i}`)));
  cluster.disconnect();
}

main();
