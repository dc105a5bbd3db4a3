"""EVAL, SCRIPT, FCALL and FUNCTION, as applications use them."""

import concurrent.futures
import hashlib
import random

import pytest

from resp import Error
from waiting import wait_until

LCORES = 4
LOOP = "while true do end"


def sha1(source):
    return hashlib.sha1(source.encode()).hexdigest()


def library(name, body, flags=""):
    return (f"#!lua name={name}\nredis.register_function{{function_name='{name}', "
            f"flags={{{flags}}}, callback=function(KEYS, ARGV) {body} end}}")


def clients_on_every_lcore(node):
    """A client's id, modulo the number of lcores, is its lcore."""
    found = {}

    def try_another():
        client = node.client()
        found.setdefault(client("CLIENT ID") % node.variant.lcores, client)
        return len(found) == node.variant.lcores
    wait_until(try_another, "a connection on every lcore")
    return list(found.values())


def wait_for_busy(client):
    return wait_until(lambda: (reply := client("PING")).startswith("BUSY") and reply, "BUSY")


def test_cases_that_clients_rely_on(client):
    assert client("EVAL", "return redis.call('incr',ARGV[1])", 0, "n") == 1
    assert client("EVAL", "return 7.9", 0) == 7
    assert client("EVAL", "return 'u'..cjson.decode(ARGV[1]).n", 0, '{"n":7}') == b"u7"
    assert client("EVAL", "return cmsgpack.unpack(cmsgpack.pack({4,'x'}))", 0) == [4, b"x"]
    packed = client("EVAL", "return struct.pack('dLc0', 2, 3, 'abc')", 0)
    assert packed == b"\0\0\0\0\0\0\0\x40\3\0\0\0\0\0\0\0abc"
    assert client("EVAL", "return {struct.unpack('dLc0', ARGV[1])}", 0, packed) == [2, b"abc", 20]
    assert client("EVAL", "return server.call('get', 'n')", 0) == b"1"


@pytest.mark.variants("sockets-1")
def test_edges_match_redis(compare):
    scripts = """return missing; created = 1; redis.call = 1; setmetatable(_G, {}); return +;
        rawset(redis, 1, 1); table.insert(math, 1); getmetatable('').__index = 1; return pcall();
        return type(rawget(_G, 'redis')); error({}); error({err='X y'}); return redis.call();
        return redis.pcall({}); return redis.sha1hex(); redis.setresp(4); redis.log(9, 'x');
        redis.set_repl(9); return redis.acl_check_cmd('nope'); return redis.acl_check_cmd('ping');
        return {redis.REDIS_VERSION_NUM > 0x080000, redis.replicate_commands(), 1e300, 0/0};
        math.randomseed(-77) return {tostring(math.random()), math.random(5, 1000000)};
        return math.random(0); return {ok='a\\r\\nb'}; return redis.error_reply('-x y\\r\\n');
        return redis.call('echo', 2^62) .. redis.call('echo', 0.1) .. redis.call('echo', 1e15);
        return {cmsgpack.unpack_limit('\\1\\2\\3', 1, 1)}; return cmsgpack.unpack('\\146\\1');
        return cmsgpack.unpack('\\193'); local t = {} t[1] = t return cmsgpack.pack(t);
        return struct.pack('i33', 1); return struct.unpack('c0', 'a'); return cjson.decode('{');
        return load(function() end)(); return loadstring('return ARGV')();
        return coroutine.wrap(function() coroutine.yield(redis.call('ping')) end)();
        local function f() return 1 + f() end return f();
        redis.call('set', 'k', string.rep('x', 100000)) return #redis.call('mget', 'k', 'k')[2]"""
    compare(*(["EVAL", script.strip(), 0] for script in scripts.split(";")))


@pytest.mark.variants("sockets-1")
def test_typed_replies_reach_scripts_as_in_redis(compare):
    reads = ["'hgetall', 'h'", "'smembers', 's'", "'zscore', 'z', 'm'", "'zscore', 'z', 'none'",
             "'zrange', 'z', 0, -1, 'withscores'", "'zpopmin', 'none'", "'bzpopmin', 'none', 0"]
    compare("HSET h f v", "SADD s m", "ZADD z 1.5 m",
            *(["EVAL", f"redis.setresp({version}) local r = redis.call({read}) "
                       "return {cjson.encode(r), r}", 0] for read in reads for version in (2, 3)),
            ["EVAL", "redis.setresp(3) return redis.call('info', 'none')", 0],
            ["EVAL", "return {redis.call('echo', 2^63), redis.call('echo', 1e-7)}", 0])


@pytest.mark.variants("sockets-1")
def test_random_bytes_unpack_as_in_redis(compare):
    chance = random.Random(1)
    scripts = ["return #{cmsgpack.unpack(ARGV[1])}",
               "return table.concat({struct.unpack(ARGV[2], ARGV[1])}, ' ')"]
    options = [*"bBhHlLTfdxsciI<>!", "c0", "i2", "I7", "!2", "c3"]
    alphabet = [*range(256), *range(0x80, 0xe0), *[0, 1, 2, 3] * 20]
    compare(*(["EVAL", script, 0, bytes(chance.choices(alphabet, k=chance.randrange(24))),
               "".join(chance.choices(options, k=3))] for script in scripts * 300))


@pytest.mark.variants("sockets-1")
def test_bad_libraries_match_redis(compare):
    headers = ["x", "#!lua", "#!lua name=a-b", "#!lua name=a name=b", "#!lua x=y", "#!js name=a"]
    registrations = ["()", "(1)", "({}, 1)", "('a', 1)", "('a-', function() end)", "{}", "{x=1}",
                     "{function_name='a'}", "{callback=1}", "{description={}}", "{flags={'x'}}"]
    bodies = ["", "+", "a = 1", "return math", "redis.call('ping')",
              *("redis.register_function" + rest for rest in registrations)]
    compare(*(["FUNCTION", "LOAD", header + "\n"] for header in headers),
            *(["FUNCTION", "LOAD", "#!lua name=a\n" + body] for body in bodies), "FUNCTION LIST")


@pytest.mark.variants("sockets-4", "dpdk-4")
def test_every_lcore_sees_loads_replacements_and_flushes(node):
    first, *_ = everyone = clients_on_every_lcore(node)
    digest = first("SCRIPT", "LOAD", "return 5")
    assert [client("EVALSHA", digest.upper(), 0) for client in everyone] == [5] * LCORES
    for version in (1, 2):
        assert first("FUNCTION", "LOAD", "REPLACE", library("f", f"return {version}")) == b"f"
        assert [client("FCALL F 0") for client in everyone] == [version] * LCORES
    assert first.pipeline(["SCRIPT FLUSH", "FUNCTION DELETE f"]) == ["OK", "OK"]
    for client in everyone:
        assert client("EVALSHA", digest, 0).startswith("NOSCRIPT")
        assert client("FCALL f 0") == Error("ERR Function not found")


@pytest.mark.variants("sockets-4")
def test_the_cache_keeps_loaded_scripts_and_the_500_last_used(node):
    first, second, *_ = clients_on_every_lcore(node)
    for name in ("loaded", "used", "unused"):
        assert second("EVAL", f"return '{name}'", 0) == name.encode()
    first("SCRIPT", "LOAD", "return 'loaded'")
    for hundred in range(0, 700, 100):
        first.pipeline(["EVAL", f"return {hundred + n}", 0] for n in range(100))
        assert second("EVALSHA", sha1("return 'used'"), 0) == b"used"
    assert second("EVALSHA", sha1("return 'unused'"), 0).startswith("NOSCRIPT")
    assert second("EVALSHA", sha1("return 'loaded'"), 0) == b"loaded"
    info = first.info("memory", "stats")
    assert (info["number_of_cached_scripts"], info["evicted_scripts"]) == ("501", "202")


@pytest.mark.parametrize("start, kill", [(("EVAL", LOOP, 0), "SCRIPT KILL"),
                                         (("FCALL", "spin", 0), "FUNCTION KILL")])
def test_a_busy_script_is_killed_from_any_lcore(node, start, kill):
    everyone, runner = clients_on_every_lcore(node), node.client()
    runner("CONFIG SET busy-reply-threshold 5")
    runner("FUNCTION", "LOAD", library("spin", LOOP))
    for killer in everyone:
        runner.send(*start)
        for client in everyone:
            assert kill in wait_for_busy(client)
        if start[0] == "FCALL":
            assert killer("FUNCTION STATS")[1][:4] == [b"name", b"spin", b"command",
                                                       [b"FCALL", b"spin", b"0"]]
            assert killer("SCRIPT KILL").startswith("BUSY")
        assert killer(kill) == "OK"
        assert runner.reply().startswith("ERR Script killed by user")
        assert killer("PING") == "PONG"
        assert killer(kill).startswith("NOTBUSY")


@pytest.mark.variants("sockets-1", "sockets-4")
def test_after_a_write_only_shutdown_ends_a_script(start_node, variant):
    node = start_node(variant, busy_reply_threshold=5)
    runner, other = node.client(), node.client()
    runner.send("EVAL", "redis.call('set', 'k', 1) " + LOOP, 0)
    wait_for_busy(other)
    assert other("SCRIPT KILL").startswith("UNKILLABLE")
    other.send("SHUTDOWN NOSAVE")
    wait_until(lambda: not node.running(), "the node to end")


@pytest.mark.variants("sockets-1")
def test_flags_decide_what_runs_without_memory(client):
    write = "return redis.call('set', 'k', 1)"
    client("CONFIG SET maxmemory 1")
    assert client("EVAL", write, 0).startswith("OOM")
    assert client("EVAL", "#!lua\nreturn 1", 0).startswith("OOM")
    assert client("EVAL", "#!lua flags=no-writes\nreturn 1", 0) == 1
    assert client("EXISTS k") == 0
    assert client("EVAL", "#!lua flags=allow-oom\n" + write, 0) == "OK"
    assert client("EVAL", "redis.call('del', 'k') " + write, 0) == "OK"


@pytest.mark.variants("sockets-4")
def test_a_write_pause_holds_only_scripts_that_may_write(node, client):
    reader = "#!lua flags=no-writes\nreturn 1"
    digest = client("SCRIPT", "LOAD", reader)
    client("FUNCTION", "LOAD", library("f", "return 1", "'no-writes'"))
    client("CLIENT PAUSE 60000 WRITE")
    writer = node.client()
    writer.send("EVAL", "return redis.call('incr', 'n')", 0)
    wait_until(lambda: client.info("clients")["blocked_clients"] == "1")
    assert client.pipeline([["EVAL", reader, 0], ["EVALSHA", digest, 0], "FCALL f 0",
                            ["EVAL_RO", "return 1", 0], "GET n"]) == [1, 1, 1, 1, None]
    client("CLIENT UNPAUSE")
    assert writer.reply() == 1


@pytest.mark.variants("sockets-1")
def test_a_log_line_stays_one_line(node, client):
    client("EVAL", "redis.log(redis.LOG_WARNING, 'from', ARGV[1], 7)", 0, "a\nscript")
    wait_until(lambda: any("from a" in line and line.endswith("script 7")
                           for line in node.log().splitlines()))


@pytest.mark.variants("sockets-4")
@pytest.mark.parametrize("source, open_commands", [
    ("return redis.call('get', 'undeclared')", 0),
    ("redis.call('set', KEYS[1], 1) return redis.pcall(\"incr\", KEYS[2])", 0),
    ("redis.call('set', KEYS[1], 1) return redis.call('incr', KEYS[2] .. 'x')", 1),
    ("KEYS[2] = 'x' redis.call('set', KEYS[1], 1) return redis.call('incr', KEYS[2])", 1),
    ("redis.call('set', KEYS[1], 1) return _G['re' .. 'dis'].call('incr', 'x')", 1),
    ("redis.call('set', KEYS[1], 1) return redis.call('copy', KEYS[1], 'x')", 1),
])
def test_only_writers_that_may_leave_their_keys_take_the_token(client, source, open_commands):
    def count():
        text = client("INFO lcores").decode()
        return sum(int(field.split("=")[1]) for field in text.replace("\r\n", ",").split(",")
                   if "open_commands=" in field)
    idle = -count() + count()
    before = count()
    assert not isinstance(client("EVAL", source, 2, "a", "b"), Error)
    assert count() - before - idle == open_commands


ACCOUNTS = [f"account:{n}" for n in range(8)]
TRANSFER = """
    local amount = math.min(tonumber(redis.call('get', ARGV[1])), 7)
    pcall(redis.call, 'get', ARGV[2])
    redis.call('decrby', ARGV[1], amount)
    redis.call('incrby', ARGV[2], amount)
    return redis.call('incr', 'transfers')"""
CONFINED_TRANSFER = """redis.call('decrby', KEYS[1], 3) redis.call('incrby', KEYS[2], 3)
    return redis.call('incr', KEYS[3])"""
SUM = """
    local sum = 0
    for n = 0, 7 do sum = sum + select(2, pcall(redis.call, 'get', 'account:' .. n)) end
    return sum"""


@pytest.mark.variants("sockets-4", "dpdk-4")
def test_transfers_with_undeclared_keys_keep_the_sum(node, client):
    batches, size = 40, 20
    client("MSET", *(word for account in ACCOUNTS for word in (account, 100)))
    client("FUNCTION", "LOAD", library("transfer", TRANSFER))

    def transfer(seed, connection):
        choices = random.Random(seed)
        for _ in range(batches):
            pairs = (choices.sample(ACCOUNTS, 2) for _ in range(size))
            replies = connection.pipeline(choices.choice([
                ["EVAL", TRANSFER, 0, *pair], ["FCALL", "transfer", 0, *pair],
                ["EVAL", CONFINED_TRANSFER, 3, *pair, "transfers"]]) for pair in pairs)
            assert {type(reply) for reply in replies} == {int}

    def audit(_, connection):
        for _ in range(batches):
            *sums, balances = connection.pipeline([["EVAL", SUM, 0]] * size + [["MGET", *ACCOUNTS]])
            assert {*sums, sum(map(int, balances))} == {800}

    with concurrent.futures.ThreadPoolExecutor(2 * LCORES) as pool:
        jobs = [pool.submit(job, seed, connection) for job in (transfer, audit)
                for seed, connection in enumerate(clients_on_every_lcore(node))]
    for job in jobs:
        job.result()
    assert int(client("GET transfers")) == LCORES * batches * size


@pytest.mark.variants("sockets-4")
def test_a_script_wakes_a_blocked_move_after_it_ends(node, client):
    waiter = node.client()
    waiter.send("BLMOVE from to LEFT LEFT 0")
    wait_until(lambda: client.info("clients")["blocked_clients"] == "1")
    script = """redis.call('set', KEYS[1], 1) redis.call('rpush', KEYS[2], 'x')
        return redis.call('llen', KEYS[2])"""
    assert client("EVAL", script, 2, "other", "from") == 1
    assert waiter.reply() == b"x"
    assert client("LRANGE to 0 -1") == [b"x"]
