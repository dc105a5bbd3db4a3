"""CONFIG REWRITE, ACL LOAD and ACL SAVE: only the client that sent one waits for the disk."""

import os
from pathlib import Path

import pytest

from waiting import wait_until

pytestmark = pytest.mark.variants("sockets-1", "sockets-4")


def make_slow(path):
    """Reading the file now lasts until something writes to it."""
    path.unlink()
    os.mkfifo(path)


def start_waiting(node, command, name):
    waiting, other = node.client(), node.client()
    waiting.send(command)
    waiting.send("PING")
    wait_until(lambda: f"cmdstat_{name}" in other.info("commandstats"))
    return waiting, other


@pytest.fixture
def users(tmp_path):
    path = tmp_path / "users.acl"
    path.write_text("")
    return path


def test_rewrite_saves_the_values_that_it_was_sent_at(start_node, variant):
    node = start_node(variant, conf="timeout 100\n")
    path = Path(node.client().info("server")["config_file"])
    make_slow(path)
    waiting, other = start_waiting(node, "CONFIG REWRITE", "config|rewrite")
    assert other("CONFIG SET timeout 200") == "OK"
    path.write_text("timeout 1\n")
    assert [waiting.reply(), waiting.reply()] == ["OK", "PONG"]
    assert path.read_text().startswith("timeout 100\n")


@pytest.mark.parametrize("stays", [True, False])
def test_others_are_served_during_acl_load(start_node, variant, users, stays):
    node = start_node(variant, aclfile=users)
    make_slow(users)
    waiting, other = start_waiting(node, "ACL LOAD", "acl|load")
    assert other("FLUSHALL") == "OK"
    if not stays:
        waiting.close()
    users.write_text("user new on nopass\n")
    wait_until(lambda: b"new" in other("ACL USERS"))
    if stays:
        assert [waiting.reply(), waiting.reply()] == ["OK", "PONG"]


def test_they_keep_their_place_in_a_transaction(start_node, variant, users):
    client = start_node(variant, conf="timeout 1000\n", aclfile=users).client()
    replies = client.pipeline(["MULTI", "ACL SETUSER kept", "ACL SAVE", "ACL SETUSER lost",
                               "ACL LOAD", "CONFIG REWRITE", "ACL USERS", "EXEC"])
    assert replies[-1] == ["OK"] * 5 + [[b"default", b"kept"]]


def test_a_skipped_reply_is_not_sent(start_node, variant, users):
    client = start_node(variant, aclfile=users).client()
    client.send_raw(b"CLIENT REPLY SKIP\r\nACL SAVE\r\n")
    assert client("PING") == "PONG"
    assert "user default" in users.read_text()


def test_rules_about_commands_that_only_redis_has_load(start_node, variant, users):
    rules = "+@array +vadd -arget -module|load +get"
    users.write_text(f"user app on nopass ~* {rules}\n")
    client = start_node(variant, aclfile=users).client()
    assert client("ACL SAVE") == "OK"
    assert rules in users.read_text()
    assert client("ACL DRYRUN app GET k") == "OK"
    assert b"no permissions" in client("ACL DRYRUN app SET k v")


def test_a_password_with_a_zero_byte_survives_a_rewrite(start_node, variant):
    node = start_node(variant, conf="timeout 1000\n")
    client = node.client()
    assert client("CONFIG", "SET", "requirepass", b"a\0b") == "OK"
    assert client("CONFIG REWRITE") == "OK"
    node.stop()
    node.start()
    client = node.client()
    assert client("AUTH a").startswith("WRONGPASS")
    assert client("AUTH", b"a\0b") == "OK"
