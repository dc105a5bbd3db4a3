// Is given an agent, and the group's name. Follows a failover that it asks for itself.
const assert = require("node:assert/strict");
const Redis = require("ioredis");
const connection = require("./connection");

async function portOf(redis) {
  return (await redis.info("server")).match(/tcp_port:(\d+)/)[1];
}

async function until(condition) {
  while (!(await condition().catch(() => false))) {
    await new Promise((resolve) => setTimeout(resolve, 20));
  }
}

async function main() {
  const options = { sentinels: [connection], name: process.argv[4] };
  const agent = new Redis(connection);
  const writer = new Redis({ ...options, failoverDetector: true });
  const reader = new Redis({ ...options, role: "slave" });
  for (const redis of [writer, reader]) redis.on("error", () => {});

  await writer.set("k", "before");
  await until(async () => (await reader.get("k")) === "before");
  const first = await portOf(writer);
  assert.notEqual(await portOf(reader), first);

  await until(() => agent.sentinel("failover", options.name));
  await until(async () => (await portOf(writer)) !== first);
  await until(() => writer.set("k", "after"));
  await until(async () => (await reader.get("k")) === "after");
  for (const redis of [agent, writer, reader]) redis.disconnect();
}

main();
