"""Random writes of every kind must leave the same data wherever they are repeated."""

import contextlib
import time

import pytest

from conftest import REDIS_MODEL
from differential.engine import normalise
from differential.family import all_families
from differential.generator import Generator
from differential.replies import same
from disks import copy_files, wait_for_disk
from replication import Proxy, catch_up, field, follow, offset, sync_counts
from resp import arguments
from servers import VARIANTS, redis_version
from waiting import wait_until

ROUNDS = 8
SLICE_COMMANDS = 100
SCRIPT = ("redis.call('sadd', KEYS[1], math.random(50), redis.call('time')[2]) "
          "redis.call('select', 7) redis.call('incrbyfloat', 'sum', 0.1)")
# What the differential test leaves out, because it depends on chance or the clock.
UNPREDICTABLE = [
    ("string", "SET key value PX count"), ("string", "PEXPIRE any_key count"),
    # On a key of their own: a lagging Redis replica ignores HPERSIST once a field's time is past.
    ("hash", "HSET BRIEF {member value}"), ("hash", "HPEXPIRE BRIEF count FIELDS 2 member member"),
    ("set", "SADD key {member}"),
    ("set", "SPOP key [count]"), ("stream", "XADD key [MAXLEN ~ count] * member value"),
    ("list", "LPUSH key {value}"), ("zset", "ZADD key float member"),
]
BLOCKING = [("list", "BLPOP key key 0"), ("list", "BLMOVE key key LEFT RIGHT 0"),
            ("list", "BLMPOP 0 2 key key RIGHT COUNT 2"), ("zset", "BZPOPMIN key key 0"),
            ("zset", "BZMPOP 0 1 key MAX COUNT 2")]
READERS = {family.type: family.inspect for family in all_families().values()}


def draw(generator, templates):
    generator.family_name, template = generator.choice(templates)
    return generator.expand(template)


def disturb(generator, primary, replica, proxy):
    action = generator.randrange(8)
    if action == 0:
        proxy.cut()
    elif action == 1:
        generator.choice([primary, replica])("BGSAVE")
    elif action == 2:
        generator.choice([primary, replica])("BGREWRITEAOF")
    elif action == 3 and generator.random() < 0.3:
        replica.pipeline(["REPLICAOF NO ONE", "SET stray 1", ["REPLICAOF", proxy.host, proxy.port]])


def write_round(generator, node, replica_node, between_slices):
    """The replica is sent the same commands, and neither its reads nor its refusals may write."""
    commands = generator.sequence(list(all_families()), 4 * SLICE_COMMANDS)
    with contextlib.ExitStack() as clients:
        writer, other, *poppers = (clients.enter_context(node.client()) for _ in range(5))
        reader = clients.enter_context(replica_node.client())
        for popper in poppers:
            popper.send(*draw(generator, BLOCKING))
        for start in range(0, len(commands), SLICE_COMMANDS):
            writer.pipeline(commands[start:start + SLICE_COMMANDS])
            other.pipeline([["EVAL", SCRIPT, 1, generator.key("set")],
                            *(draw(generator, UNPREDICTABLE) for _ in range(20))])
            reader.pipeline(commands[start:start + SLICE_COMMANDS])
            between_slices()


def evict_some(primary):
    def has_evicted():
        memory = primary.info("memory")
        used = int(memory["used_memory"]) - int(memory["mem_not_counted_for_evict"])
        primary.pipeline([f"CONFIG SET maxmemory {used - 100_000}", "PING",
                          "CONFIG SET maxmemory 0"])
        return field(primary, "evicted_keys") != before

    before = field(primary, "evicted_keys")
    primary.pipeline(["SELECT 8", "DEBUG POPULATE 200 filler 3000"])
    wait_until(has_evicted, "an eviction")


def each_key(client, read):
    """What `read` gives for every key of every database."""
    found = {}
    for db in client.info("keyspace"):
        client("SELECT", db[2:])
        found.update({(db, key): read(client, key) for key in client("KEYS *")})
    return found


def digest(client, key):
    return client("DEBUG", "DIGEST-VALUE", key)


def value(client, key):
    """In a form on which Shrike and Redis agree."""
    reads = [arguments([key if word == "key" else word for word in reader.split()])
             for reader in ("PEXPIRETIME key", *READERS[client("TYPE", key)])]
    return list(map(normalise, reads, client.pipeline(reads)))


def assert_same(primary, other, read, context):
    """Keys go on expiring, so it compares at a moment when the offset stands still."""
    def look():
        catch_up(primary, other)
        before = offset(primary)
        found = each_key(primary, read), each_key(other, read)
        return offset(primary) == before and found

    ours, theirs = wait_until(look, "the data to stand still")
    for place in ours.keys() | theirs.keys():
        assert same(ours.get(place), theirs.get(place)), \
            f"{place} differs {context}:\n{ours.get(place)}\n{theirs.get(place)}"


def wait_out_brief_lifetimes(primary):
    """They end within 6 ms. A scan then removes what has expired."""
    time.sleep(0.01)
    each_key(primary, lambda client, key: client("HGETALL", key))


def reloaded_digest(source, start_node, appendonly):
    node = start_node(enable_debug_command="yes", appendonly=appendonly)
    node.stop()
    copy_files(source, node)
    node.start()
    return node.client()("DEBUG DIGEST")


@pytest.mark.variants("sockets-1", "dpdk-4")
def test_random_writes_reach_every_copy(variant, start_node, start_redis, cleanup, request):
    first_seed = request.config.getoption("seed") or 0
    settings = {"enable_debug_command": "yes", "appendonly": "yes"}
    nodes = [start_node(variant, maxmemory_policy="allkeys-random", **settings),
             start_node(VARIANTS[f"sockets-{5 - variant.lcores}"], **settings)]
    proxy = cleanup.enter_context(contextlib.closing(Proxy(nodes[1], nodes[0])))
    primary, replica = (node.client() for node in nodes)
    follow(replica, proxy)
    proxy.cut()
    wait_until(lambda: sync_counts(primary) == (1, 1))
    catch_up(primary, replica)
    # An older Redis could not hold all of this data.
    redis = start_redis().client() if redis_version() >= REDIS_MODEL else None
    if redis:
        follow(redis, nodes[1])

    for seed in range(first_seed, first_seed + (request.config.getoption("rounds") or ROUNDS)):
        generator = Generator(seed)
        write_round(generator, *nodes, lambda: disturb(generator, primary, replica, proxy))
        if seed % 4 == 0:
            evict_some(primary)
        wait_out_brief_lifetimes(primary)
        assert_same(primary, replica, digest, f"on the replica (--seed {seed})")
        if redis and field(redis, "master_link_status") == "up":
            assert_same(primary, redis, value, f"on Redis (--seed {seed})")

    assert field(replica, "unexpected_error_replies") == "0", nodes[1].log()
    if redis:
        assert_same(primary, redis, value, "on Redis")
        assert field(redis, "unexpected_error_replies") == "0"
    expected = primary("DEBUG DIGEST")
    assert expected == replica("DEBUG DIGEST") != "0" * 40
    proxy.refusing = True
    for node, client in zip(nodes, (primary, replica)):
        wait_for_disk(client)
        assert client("SAVE") == "OK"
        node.stop()
        assert [reloaded_digest(node, start_node, aof) for aof in ("no", "yes")] == [expected] * 2
