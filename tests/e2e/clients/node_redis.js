const assert = require("node:assert/strict");
const { setTimeout: sleep } = require("node:timers/promises");
const { createClient } = require("@redis/client");
const socket = require("./connection");

async function main() {
  const cached = await createClient({ socket, RESP: 3, name: "app", clientSideCache: {} }).connect();
  const writer = await createClient({ socket, RESP: 3 }).connect();

  assert.match(String(await writer.sendCommand(["CLIENT", "LIST"])),
    / name=app .* resp=3 lib-name=node-redis/);
  await writer.hSet("user", { name: "a" });
  await writer.zAdd("scores", { value: "a", score: 1.5 });
  assert.deepEqual({ ...(await writer.hGetAll("user")) }, { name: "a" });
  assert.deepEqual(await writer.zRangeWithScores("scores", 0, -1), [{ value: "a", score: 1.5 }]);

  // The second read comes from the client's own cache, until the node invalidates it.
  await writer.set("k", "old");
  assert.deepEqual([await cached.get("k"), await cached.get("k")], ["old", "old"]);
  assert.equal(cached.clientSideCache.stats().hitCount, 1);
  await writer.set("k", "new");
  while ((await cached.get("k")) !== "new") await sleep(1);

  // In RESP3 one connection both subscribes and publishes.
  const heard = await new Promise((resolve) => {
    writer.subscribe("news", resolve).then(() => writer.publish("news", "hello"));
  });
  assert.equal(heard, "hello");

  await Promise.all([cached.close(), writer.close()]);
}

main();
