"""What the tests of the RDB file and the AOF share."""

import pathlib
import shutil
import subprocess

from resp import Error
from servers import SERVER, redis_program
from waiting import wait_until

SAMPLE = [
    "SET string value", "SET number 12345", "SET timed v PXAT 4102444800000",
    ["SET", "long", "xy" * 100_000], "RPUSH list a 1 b", "SADD integers 1 2 3", "SADD set a b",
    "HSET hash f v g 2", "ZADD zset 1.5 a -2 b", "XADD stream 1-1 f v", "XGROUP CREATE stream g 0",
    ["RPUSH", "long-list", *range(2000)], ["SADD", "large-set", *(f"m{i}" for i in range(2000))],
    "MULTI", "INCR counter", "SELECT 5", "SET elsewhere 1", "SELECT 0", "EXEC", "SPOP integers",
    ["EVAL", "redis.call('incr', KEYS[1]) redis.call('rpush', KEYS[2], 'z')", 2, "counter", "list"],
    ["FUNCTION", "LOAD", "#!lua name=l\nredis.register_function('f', function() return 7 end)"],
]
READS = {"string": "GET {}", "list": "LRANGE {} 0 -1", "set": "SORT {} ALPHA", "hash": "HGETALL {}",
         "zset": "ZRANGE {} 0 -1 WITHSCORES", "stream": "XRANGE {} - +"}


def run_all(client, commands):
    errors = [reply for reply in client.pipeline(commands) if isinstance(reply, Error)]
    assert not errors, errors


def contents(server):
    """Small data sets, in a form that is the same from Shrike and from Redis."""
    found = {}
    with server.client() as client:
        for db in client.info("keyspace"):
            client("SELECT", db[2:])
            for key in map(bytes.decode, client("KEYS *")):
                found[db, key] = client.pipeline([READS[client("TYPE", key)].format(key),
                                                  ["PEXPIRETIME", key]])
        found["function"] = client("FCALL f 0")
    return found


def crash(server):
    """Kills it, starts it again, and returns a new client."""
    server.close_clients()
    server.kill()
    server.start()
    return server.client()


def wait_for_disk(client):
    """Returns INFO persistence once no save or rewrite is under way."""
    def idle():
        info = client.info("persistence")
        fields = ("rdb_bgsave_in_progress", "aof_rewrite_in_progress", "aof_rewrite_scheduled")
        return all(info[field] == "0" for field in fields) and info
    return wait_until(idle, "the save or rewrite to end")


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes()
            for path in folder.rglob("*") if path.is_file() and path.name != "output.log"}


def copy_files(source, target):
    """Replaces the data files of a stopped server with another's."""
    for name in ("dump.rdb", "appendonlydir"):
        shutil.rmtree(target.directory / name, ignore_errors=True)
        if (path := source.directory / name).exists():
            (shutil.copytree if path.is_dir() else shutil.copy)(path, target.directory / name)


def refusal(node):
    """The one line with which a stopped node refuses to start. Its files must stay as they are."""
    before = files_in(node.directory)
    done = subprocess.run([SERVER, *node.arguments()], cwd=node.directory, capture_output=True,
                          text=True, errors="replace", timeout=20)
    assert done.returncode == 1 and done.stderr.count("\n") == 1, done.stdout + done.stderr
    assert "Ready to accept" not in done.stdout
    assert files_in(node.directory) == before
    return done.stderr


def redis_check(kind, path):
    done = subprocess.run([f"redis-check-{kind}", path], executable=redis_program(),
                          capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout + done.stderr


def start_on_small_disk(start_node, variant, **settings):
    """A node whose folder is a private 1 MiB tmpfs, and that folder as seen from outside."""
    script = 'mkdir -p disk && mount -t tmpfs -o size=1m none disk && cd disk && exec "$@"'
    # In a user namespace it could not open a DPDK port.
    unshare = ["unshare", "--mount", *["--map-root-user"] * (variant.driver != "dpdk")]
    node = start_node(variant, prefix=[*unshare, "sh", "-c", script, "sh"], **settings)
    return node, pathlib.Path(f"/proc/{node.process.pid}/cwd")


def fill_disk(folder):
    """Returns the file that takes up the space."""
    with open(ballast := folder / "ballast", "wb", buffering=0) as file:
        assert file.write(bytes(2 << 20)) < 2 << 20
    return ballast
