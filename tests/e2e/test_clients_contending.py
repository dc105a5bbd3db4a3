"""Applications' scripts, under many clients at once."""

import concurrent.futures
import contextlib
import threading
import time

import pytest

from waiting import STALL_MS, wait_until

pytestmark = pytest.mark.variants("sockets-4", "dpdk-4")

CLIENTS = 100
WINDOW_MS = 100
PER_WINDOW = 25

# A sliding window, on the node's clock. Gives the time at which a request was let in.
LIMIT = """
local clock = redis.call('time')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
redis.call('zremrangebyscore', KEYS[1], '-inf', now - ARGV[1])
if redis.call('zcard', KEYS[1]) >= tonumber(ARGV[2]) then return false end
redis.call('zadd', KEYS[1], now, ARGV[3])
redis.call('pexpire', KEYS[1], 100 * ARGV[1])
return now
"""

# A lock is a hash from its owner to a depth. Each script takes the owner, then the lease.
ACQUIRE = """
local owner = redis.call('hexists', KEYS[1], ARGV[1]) == 1
if not owner and redis.call('exists', KEYS[1]) == 1 then return redis.call('pttl', KEYS[1]) end
redis.call('hincrby', KEYS[1], ARGV[1], 1)
redis.call('pexpire', KEYS[1], ARGV[2])
"""
RENEW = """
return redis.call('hexists', KEYS[1], ARGV[1]) == 1 and redis.call('pexpire', KEYS[1], ARGV[2])
"""
RELEASE = """
if redis.call('hexists', KEYS[1], ARGV[1]) == 0 then return redis.error_reply('not the owner') end
local depth = redis.call('hincrby', KEYS[1], ARGV[1], -1)
if depth == 0 then
    redis.call('del', KEYS[1])
    redis.call(ARGV[3], 'released', ARGV[1])
end
return depth
"""


def in_parallel(work, items):
    with concurrent.futures.ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(work, items))


def test_a_rate_limiter_admits_its_quota_and_no_more(node):
    def request(client):
        name = client("CLIENT ID")
        while not (now := client("EVAL", LIMIT, 1, "limit", WINDOW_MS, PER_WINDOW, name)):
            time.sleep(0.01)
        return now

    times = sorted(in_parallel(request, [node.client() for _ in range(CLIENTS)]))
    assert min(late - early for early, late in zip(times, times[PER_WINDOW:])) >= WINDOW_MS


class Lock:
    """Re-entrant, as Redisson's is: waiters are told of a release, and a watchdog renews it."""

    def __init__(self, node, lease_ms):
        self.node, self.lease_ms = node, lease_ms
        self.client = node.client(3)
        self.owner = self.client("CLIENT ID")
        self.client.send("SUBSCRIBE released")
        self.client.push()

    def _run(self, client, script, *more):
        return client("EVAL", script, 1, "lock", self.owner, self.lease_ms, *more)

    def try_acquire(self):
        return self._run(self.client, ACQUIRE) is None

    def acquire(self):
        while not self.try_acquire():
            self.client.push()
            self.client.pushes.clear()

    def release(self):
        return self._run(self.client, RELEASE, "PUBLISH")

    @contextlib.contextmanager
    def watchdog(self):
        def renew(client):
            while not done.wait(self.lease_ms / 3000):
                assert self._run(client, RENEW) == 1

        done = threading.Event()
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            renewing = pool.submit(renew, self.node.client())
            try:
                yield
            finally:
                done.set()
            renewing.result()


def test_a_lock_admits_one_holder_at_a_time(node, client):
    """The first holder outstays its lease, while all the others wait."""
    def count(lock):
        lock.acquire()
        assert lock.try_acquire()
        lock.client("SET", "count", int(lock.client("GET count")) + 1)
        assert [lock.release(), lock.release()] == [1, 0]

    def outstay(lock):
        with lock.watchdog():
            time.sleep(lock.lease_ms * 1.1 / 1000)
        assert client("GET count") == b"0"
        assert lock.release() == 0

    client("SET count 0")
    first, others = Lock(node, 2 * STALL_MS), [Lock(node, 30_000) for _ in range(CLIENTS)]
    first.acquire()
    in_parallel(lambda lock: (outstay if lock is first else count)(lock), [first, *others])
    assert client.pipeline(["GET count", "EXISTS lock"]) == [b"%d" % CLIENTS, 0]


def test_a_lock_with_no_watchdog_lapses(node):
    lapsing, other = Lock(node, 50), Lock(node, 30_000)
    lapsing.acquire()
    wait_until(other.try_acquire, "the lease to end")
    assert "not the owner" in lapsing.release()
    assert other.release() == 0
