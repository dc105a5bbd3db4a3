"""Real client libraries and tools, unchanged, over both drivers."""

import os
import pathlib
import re
import subprocess
import sys

import pytest
import redis as redis_py

from resp import as_dict, encode

pytestmark = pytest.mark.variants("sockets-4", "dpdk-4")

PROGRAMS = pathlib.Path(__file__).parent / "clients"


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), cwd=PROGRAMS, capture_output=True, timeout=60,
                          **options)
    assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")
    return done.stdout.decode()


@pytest.fixture
def cli(node):
    return lambda *words, **options: run("redis-cli", "-h", node.host, "-p", node.port, *words,
                                         **options)


@pytest.fixture
def app(node):
    with redis_py.Redis(node.host, node.port, db=2, client_name="app", socket_timeout=30) as opened:
        yield opened
        opened.connection_pool.disconnect()


@pytest.mark.parametrize("program", ["ioredis", "node_redis", "bullmq"])
def test_javascript_client(node, program):
    assert (PROGRAMS / "node_modules").is_dir(), "scripts/test installs the npm packages"
    run("node", f"{program}.js", node.host, node.port)


def test_celery_runs_a_chord_with_retries(node, cleanup):
    env = {**os.environ, "NODE_URL": f"redis://{node.host}:{node.port}/1"}
    worker = subprocess.Popen([sys.executable, "-m", "celery", "--app", "celery_tasks", "worker",
                               "--pool", "solo", "--without-mingle"], cwd=PROGRAMS, env=env)
    cleanup.callback(worker.wait)
    cleanup.callback(worker.kill)
    assert int(run(sys.executable, "celery_tasks.py", env=env)) == sum(n * n for n in range(20))


def test_redis_py_reads_each_type(app):
    app.hset("hash", mapping={"a": 1})
    app.zadd("zset", {"a": 1.5, "b": float("inf")})
    app.sadd("set", 3, 1, 2)
    app.pfadd("visitors", *range(50))
    app.xgroup_create("stream", "group", mkstream=True)
    entry = app.xadd("stream", {"a": 1})
    assert app.hgetall("hash") == {b"a": b"1"}
    assert app.zrange("zset", 0, -1, withscores=True) == [(b"a", 1.5), (b"b", float("inf"))]
    assert app.sort("set", desc=True) == [b"3", b"2", b"1"]
    assert app.pfcount("visitors") == 50
    assert app.xreadgroup("group", "me", {"stream": ">"}) == [[b"stream", [(entry, {b"a": b"1"})]]]
    assert set(app.scan_iter()) == {b"hash", b"zset", b"set", b"visitors", b"stream"}


def test_redis_py_parses_the_reports(app):
    app.config_set("slowlog-log-slower-than", 0)
    app.set("k", "v", ex=100)
    assert app.slowlog_get(1)[0]["command"] == b"SET k v EX 100"
    info = app.info("all")
    assert (info["role"], info["loading"], info["db2"]["expires"]) == ("master", 0, 1)
    assert info["cmdstat_set"]["calls"] == 1
    assert app.client_info()["name"] == "app"
    assert app.acl_getuser("default")["enabled"]
    assert app.memory_stats()["keys.count"] == 1
    assert app.command()["mset"]["step_count"] == 2


def test_redis_py_transactions_locks_and_errors(app):
    with app.pipeline() as pipeline, pytest.raises(redis_py.WatchError):
        pipeline.watch("k")
        app.set("k", 1)
        pipeline.multi()
        pipeline.incr("k").execute()
    with app.lock("lock", timeout=100) as lock:
        app.script_flush()
        assert lock.extend(100) and app.ttl("lock") > 150
        assert not app.lock("lock").acquire(blocking=False)
    assert not app.exists("lock")
    with pytest.raises(redis_py.exceptions.NoScriptError):
        app.evalsha("0" * 40, 0)


def test_a_session_store_hears_of_deletion_and_expiry(app):
    app.config_set("notify-keyspace-events", "Egx")
    with app.pubsub() as listener:
        listener.subscribe("__keyevent@2__:del", "__keyevent@2__:expired")
        messages = listener.listen()
        assert [next(messages)["type"] for _ in range(2)] == ["subscribe"] * 2
        app.pipeline(False).set("a", 1).delete("a").set("b", 1, px=1).execute()
        heard = [next(messages) for _ in range(2)]
    assert {message["channel"]: message["data"] for message in heard} == {
        b"__keyevent@2__:del": b"a", b"__keyevent@2__:expired": b"b"}


def test_an_exporter_finds_its_sections_and_reports(client, redis8):
    """redis_exporter tells INFO's lines apart by the exact title above them."""
    def titles(connection):
        return set(re.findall(r"^# (\w+)", connection("INFO ALL").decode(), re.M))

    read = {"Server", "Clients", "Memory", "Persistence", "Stats", "Replication", "CPU",
            "Commandstats", "Errorstats", "Latencystats", "Keyspace"}
    assert read <= titles(client) & titles(redis8.client())
    settings, latest, histograms, slow = client.pipeline(
        ["CONFIG GET *", "LATENCY LATEST", "LATENCY HISTOGRAM info", "SLOWLOG LEN"])
    assert as_dict(settings)[b"databases"] == b"16"
    assert (latest, histograms[0], type(slow)) == ([], b"info", int)


def test_cli_pipe_loads_a_file(cli, client):
    data = b"".join(encode(f"SET key:{i} {i}") for i in range(50_000)) + b"\r\nSET inline 1\r\n"
    assert "errors: 0, replies: 50001" in cli("--pipe", input=data)
    assert client("DBSIZE") == 50_001


@pytest.mark.parametrize("option", ["--bigkeys", "--memkeys"])
def test_cli_finds_the_largest_keys(cli, client, option):
    for size in (2, 400):
        items = list(range(size))
        client.pipeline([["SET", f"string{size}", "x" * size], ["RPUSH", f"list{size}", *items],
                         ["SADD", f"set{size}", *items], ["ZADD", f"zset{size}", *items],
                         ["HSET", f"hash{size}", *items],
                         *(f"XADD stream{size} * a {item}" for item in items)])
    found = re.findall(r"""^Biggest +(\w+) found ['"]+(\w+)['"]+ has""", cli(option), re.M)
    assert dict(found) == {kind: f"{kind}400"
                           for kind in ("string", "list", "set", "zset", "hash", "stream")}


def test_cli_finds_the_hottest_key(cli, client):
    client.pipeline(["CONFIG SET maxmemory-policy allkeys-lfu", "DEBUG POPULATE 100",
                     *["GET key:42"] * 2000])
    assert re.search(r"hot key found .*keyname: (.*)", cli("--hotkeys"))[1] == '"key:42"'


def test_cli_scans_and_speaks_resp3(cli, client):
    client.pipeline(["DEBUG POPULATE 300", "HSET hash a 1"])
    assert set(cli("--scan", "--pattern", "key:*").split()) == {f"key:{i}" for i in range(300)}
    assert cli("--json", "HGETALL", "hash").strip() == '{"a":"1"}'


def test_a_reply_does_not_wait_behind_a_blocked_command(node, client):
    client.send_raw(encode("SET p 1") + encode("BLPOP none 0"))
    assert client.reply() == "OK"
    node.client()("RPUSH none x")
    assert client.reply() == [b"none", b"x"]
