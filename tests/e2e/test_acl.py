"""Users, their permissions, and the files that hold them."""

import hashlib

import pytest

from resp import Error, as_dict
from waiting import wait_until

one_variant = pytest.mark.variants("sockets-4")
NO_KEY = Error("NOPERM No permissions to access a key")
SECRET_HASH = hashlib.sha256(b"secret").hexdigest()
ALICE = f"user alice on sanitize-payload #{SECRET_HASH} ~a* resetchannels -@all +get".encode()


@pytest.fixture
def log_in(node, client):
    """Makes the user `u` with some rules, and returns a connection of that user."""
    def connect(rules):
        assert client("ACL SETUSER u on >secret " + rules) == "OK"
        user = node.client()
        assert user("AUTH u secret") == "OK"
        return user
    yield connect
    client("ACL DELUSER u")


def newest_denial(client):
    entry = as_dict(client("ACL LOG 1")[0])
    return [entry[field] for field in (b"count", b"reason", b"context", b"object", b"username")]


def test_refusals_change_nothing_and_are_logged(client, log_in):
    user = log_in("+set +publish %W~a* &news (+get ~b)")
    assert user.pipeline(["SET a 1", "GET b", "PUBLISH news 1"]) == ["OK", None, 0]
    assert user.pipeline(["SET a 2 GET", "SET b 1", "SET b 1"]) == [NO_KEY] * 3
    assert newest_denial(client) == [2, b"key", b"toplevel", b"b", b"u"]
    assert user("DEL a") == Error("NOPERM User u has no permissions to run the 'del' command")
    assert user("PUBLISH other 1") == Error("NOPERM No permissions to access a channel")
    assert user("AUTH u wrong").startswith("WRONGPASS")
    assert newest_denial(client) == [1, b"auth", b"toplevel", b"AUTH", b"u"]
    assert client("MGET a b") == [b"1", None]
    stats = client.info("stats")
    assert [stats["acl_access_denied_" + kind] for kind in ("key", "cmd", "channel", "auth")] == [
        "3", "1", "1", "1"]


def test_a_change_reaches_open_connections_on_every_lcore(node, client, log_in):
    users = [log_in("+@all ~* &*") for _ in range(8)]
    assert client("ACL SETUSER u resetkeys") == "OK"
    assert [user("GET a") for user in users] == [NO_KEY] * 8
    assert client("ACL DELUSER u") == 1
    assert [user.read_until_closed() for user in users] == [b""] * 8


@one_variant
def test_transactions_and_scripts_are_checked(client, log_in):
    user = log_in("+@all ~a ~b")
    assert user.pipeline(["MULTI", "SET a 1", "SET b 1"]) == ["OK", "QUEUED", "QUEUED"]
    assert client("ACL SETUSER u resetkeys ~a") == "OK"
    done, refused = user("EXEC")
    assert done == "OK" and refused.startswith("NOPERM ACLs rules changed")
    assert newest_denial(client) == [1, b"key", b"multi", b"b", b"u"]
    assert user("EVAL", "return redis.call('set', 'b', 1)", 0).startswith(
        "ERR ACL failure in script: No permissions to access a key")
    assert newest_denial(client) == [1, b"key", b"lua", b"b", b"u"]
    assert client("EXISTS b") == 0


@one_variant
def test_a_user_that_deletes_itself_runs_nothing_more(client, log_in):
    user = log_in("+@all ~*")
    deleted, refused = user.pipeline(["MULTI", "ACL DELUSER u", "SET a 1", "EXEC"])[-1]
    assert deleted == 1 and refused.startswith("NOPERM")
    assert user.read_until_closed() == b"" and client("EXISTS a") == 0


@one_variant
@pytest.mark.parametrize("command", ["SUBSCRIBE", "PSUBSCRIBE", "SSUBSCRIBE"])
def test_only_subscribers_that_lose_a_channel_are_closed(client, log_in, command):
    kept, lost = log_in("+@all &a &b"), log_in("")
    assert kept(command, "a")[2] == lost(command, "b")[2] == 1
    assert client("ACL SETUSER u resetchannels &a") == "OK"
    assert lost.read_until_closed() == b""
    assert kept("PING") == [b"pong", b""]


@one_variant
def test_a_blocked_client_that_loses_its_key_takes_nothing(client, log_in):
    user = log_in("+@all ~q")
    user.send("BLPOP q 0")
    wait_until(lambda: client.info("clients")["blocked_clients"] == "1")
    assert client.pipeline(["ACL SETUSER u resetkeys", "RPUSH q x", "LLEN q"]) == ["OK", 1, 1]
    assert user.reply() == NO_KEY


@one_variant
def test_rules_that_could_not_be_read_back_are_refused(client):
    for words in [[""], ["u", "+get|a b"], ["u", "(~a) +get)"], ["u", "~a\nuser"]]:
        assert client("ACL", "SETUSER", *words).startswith("ERR")
    assert client("ACL USERS") == [b"default"]


@one_variant
def test_a_failed_config_set_keeps_the_default_users_passwords(start_node, variant):
    client = start_node(variant).client()
    assert client("ACL SETUSER default >secret") == "OK"
    before = client("ACL LIST")
    assert client("CONFIG SET requirepass other maxclients 2000000000").startswith("ERR")
    assert client("ACL LIST") == before
    assert client.pipeline(["CONFIG SET requirepass a", "CONFIG SET requirepass b", "AUTH b"]) == [
        "OK"] * 3


@one_variant
def test_the_acl_file_loads_whole_or_not_at_all(start_node, variant, tmp_path):
    path = tmp_path / "users.acl"
    path.write_bytes(b"\xef\xbb\xbf# ours\r\n\r\nuser bob on nopass\r\n"
                     b" user\talice on  >secret ~a* +get")
    node = start_node(variant, aclfile=path, requirepass="door")
    client, alice, bob = node.client(), node.client(), node.client()
    assert client("PING").startswith("NOAUTH")
    assert client("AUTH door") == alice("AUTH alice secret") == bob("AUTH bob x") == "OK"
    users = client("ACL LIST")
    assert users[0] == ALICE
    assert client("ACL SAVE") == "OK" and path.read_bytes().splitlines() == users

    for text, cause in [(b"user new\nuser x >two words", ":2: Error in rule 2 of user 'x'"),
                        (b"user x\nuser x", "Duplicate user 'x'"), (b"x on", "user keyword"),
                        ("user x".encode("utf-16"), "UTF-16")]:
        path.write_bytes(text)
        error = client("ACL LOAD")
        assert cause in error and "words" not in error
        assert client("ACL LIST") == users

    path.write_text("user alice on >secret ~b +get\n")
    assert client("ACL LOAD") == "OK"
    assert alice.pipeline(["GET a", "GET b"]) == [NO_KEY, None]
    assert bob.read_until_closed() == b""
    assert node.client()("PING").startswith("NOAUTH")


@one_variant
def test_users_survive_config_rewrite(start_node, variant):
    node = start_node(variant, conf="user alice on >secret ~a* +get\n")
    client = node.client()
    assert client("ACL LIST")[0] == ALICE
    assert client("ACL", "SETUSER", 'b"\xe9', "~'", "%RW~*", "(+set ~x &y)", "+select|0") == "OK"
    assert client("CONFIG REWRITE") == "OK"
    saved = node.conf_path.read_bytes()
    assert b"secret" not in saved and b"user default" not in saved
    assert start_node(variant, conf=saved).client()("ACL LIST") == client("ACL LIST")
