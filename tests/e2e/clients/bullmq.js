const assert = require("node:assert/strict");
const { Queue, QueueEvents, Worker } = require("bullmq");
const connection = require("./connection");

const JOBS = 200;
const DELAY_MS = 200;
const BACKOFF_MS = 50;

async function main() {
  const queue = new Queue("work", { connection });
  const events = new QueueEvents("work", { connection, lastEventId: "0" });
  const runs = new Map();

  async function handle(job) {
    runs.set(job.id, [...(runs.get(job.id) ?? []), Date.now()]);
    if (job.attemptsMade < job.data.failures) throw new Error("not yet");
    return job.data.number * 2;
  }

  await events.waitUntilReady();
  const workers = [1, 2, 3].map(() => new Worker("work", handle, { connection, concurrency: 4 }));
  const retries = { attempts: 3, backoff: { type: "fixed", delay: BACKOFF_MS } };
  const jobs = await queue.addBulk(Array.from({ length: JOBS }, (_, number) => ({
    name: "double",
    data: { number, failures: number % 4 },
    opts: { ...retries, delay: number % 5 ? 0 : DELAY_MS, priority: number % 3 },
  })));

  queue.setMaxListeners(JOBS + 1);
  const outcomes = await Promise.allSettled(jobs.map((job) => job.waitUntilFinished(events)));

  jobs.forEach(({ id, data, opts, timestamp }, i) => {
    const times = runs.get(id);

    assert.equal(times.length, Math.min(data.failures + 1, retries.attempts));
    assert.ok(times[0] >= timestamp + opts.delay);
    times.slice(1).forEach((time, before) => assert.ok(time >= times[before] + BACKOFF_MS));
    assert.equal(outcomes[i].value ?? outcomes[i].reason.message,
      data.failures < retries.attempts ? data.number * 2 : "not yet");
  });
  assert.deepEqual(await queue.getJobCounts("completed", "failed", "active", "delayed"),
    { completed: JOBS * 0.75, failed: JOBS * 0.25, active: 0, delayed: 0 });

  await Promise.all([events, ...workers].map((part) => part.close()));
  await queue.obliterate();
  await queue.close();
}

main();
