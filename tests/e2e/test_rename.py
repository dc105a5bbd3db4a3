"""`rename-command`."""

import subprocess

import pytest

from groups import follows
from servers import LOOPBACK, SERVER
from waiting import wait_until

RENAMES = 'rename-command FLUSHALL ""\nrename-command config Hidden\nrename-command set put\n'


def test_replies_are_redis_s(start_node, start_redis):
    ours, theirs = start_node(conf=RENAMES).client(), start_redis(conf=RENAMES).client()
    for words in ["FLUSHALL", ["", "x"], "CONFIG GET maxmemory", "CONFIG NOSUCH",
                  "hIDDEN GET maxmemory",
                  "SET a 1", "PUT a 1", "PUT a", "MULTI", "PUT b 2", "EXEC", "MGET a b",
                  ["EVAL", "return redis.call('put', KEYS[1], 3)", 1, "a"], "GET a",
                  ["EVAL", "return redis.pcall('set', KEYS[1], 4).err ~= nil", 1, "a"], "GET a"]:
        words = [words] if isinstance(words, str) else words
        mine, expected = ours(*words), theirs(*words)
        # The ending of this error differs between versions of Redis.
        assert str(mine).split(", with args")[0] == str(expected).split(", with args")[0], words
    assert ours("HIDDEN NOSUCH").startswith("ERR unknown subcommand")


def test_the_aof_and_replicas_do_not_depend_on_the_names(start_node):
    node = start_node(conf=RENAMES, appendonly="yes")
    replicas = [start_node(conf=conf, replicaof=[LOOPBACK, node.port])
                for conf in (None, 'rename-command set ""')]
    wait_until(lambda: all(follows(replica, node) for replica in replicas), "the replicas")
    node.client()("PUT a 1")
    for replica in replicas:
        wait_until(lambda: replica.client()("GET a") == b"1", "the write")
    node.stop()
    node.conf_path.write_text("")
    node.start()
    assert node.client()("GET a") == b"1"


def test_renames_survive_a_rewrite(start_node):
    node = start_node(conf=RENAMES)
    assert node.client()("HIDDEN REWRITE") == "OK"
    node.stop()
    node.start()
    assert node.client()("FLUSHALL").startswith("ERR unknown command")
    assert node.client()("PUT a 1") == "OK"


@pytest.mark.parametrize("arguments, reason", [
    ("nosuch x", "No such command"), ("get set", "already exists"), ("get", "give a command"),
    ("get x --rename-command set X", "already exists"), ("get x --sentinel", "cannot rename")])
def test_mistakes(arguments, reason):
    result = subprocess.run([SERVER, "--port", "0", "--rename-command", *arguments.split()],
                            capture_output=True, text=True, timeout=30)
    assert result.returncode == 1 and reason in result.stderr


def test_a_rewrite_does_not_repeat_included_renames_or_flags(start_node, tmp_path):
    (tmp_path / "more.conf").write_text('rename-command FLUSHALL ""\n')
    node = start_node(conf=f"include {tmp_path}/more.conf\n", rename_command=["KEYS", "LIST"])
    assert node.client()("CONFIG REWRITE") == "OK"
    node.stop()
    node.start()
    assert node.client()("FLUSHALL").startswith("ERR unknown command")
    assert node.client()("LIST *") == []
