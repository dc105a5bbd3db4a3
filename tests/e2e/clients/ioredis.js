const assert = require("node:assert/strict");
const { once } = require("node:events");
const Redis = require("ioredis");
const connection = require("./connection");

async function main() {
  const redis = new Redis({ ...connection, db: 3, connectionName: "app" });
  const listener = redis.duplicate();

  // It reads INFO to learn that the node has finished loading.
  await once(redis, "ready");
  assert.match(await redis.client("INFO"), / name=app .* db=3 /);

  const bytes = Buffer.from([0, 255, 13, 10]);
  await redis.set("bytes", bytes, "EX", 100);
  assert.deepEqual(await redis.getBuffer("bytes"), bytes);
  await redis.hset("user", { name: "Zoë", visits: 1 });
  assert.deepEqual(await redis.hgetall("user"), { name: "Zoë", visits: "1" });

  const [counted, refused] = await redis.multi().incr("n").lpush("n", "x").exec();
  assert.deepEqual(counted, [null, 1]);
  assert.match(refused[0].message, /^WRONGTYPE/);

  const names = Array.from({ length: 2000 }, (_, i) => `item:${i}`);
  await redis.pipeline(names.map((name) => ["set", name, 1])).exec();
  const scanned = new Set();
  for await (const batch of redis.scanStream({ match: "item:*", count: 100 })) {
    batch.forEach((name) => scanned.add(name));
  }
  assert.deepEqual(scanned, new Set(names));

  // After the flush it gets NOSCRIPT, and sends the source again.
  redis.defineCommand("twice", { numberOfKeys: 1, lua: "return redis.call('incrby', KEYS[1], 2)" });
  assert.equal(await redis.twice("n"), 3);
  await redis.script("FLUSH");
  assert.equal(await redis.twice("n"), 5);

  await listener.psubscribe("[-+]sdown");
  const [message] = await Promise.all([once(listener, "pmessage"), redis.publish("+sdown", "x")]);
  assert.deepEqual(message, ["[-+]sdown", "+sdown", "x"]);

  await Promise.all([redis.quit(), listener.quit()]);
}

main();
