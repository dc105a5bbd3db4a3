"""Config and ACL files as people keep them."""

import subprocess

import pytest

from servers import SERVER

SETTINGS = 'maxmemory 1gb\n# why\nsave 60 5\nmasterauth "a b"\n'
USERS = "user default on nopass ~* &* +@all\nuser app on >pw ~app:* +get (+set ~b)\n"

SAVED = {
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "by hand": lambda text: "\n".join(
        "  " + line.split(" ", 1)[0].upper() + "\t" + line.split(" ", 1)[1] + " "
        for line in text.replace("1gb", "1GB").splitlines()),
}


def state(node):
    return node.client().pipeline(["CONFIG GET maxmemory save masterauth", "ACL LIST"])


def rewrite_and_restart(node):
    assert node.client()("CONFIG REWRITE") == "OK"
    node.stop()
    node.start()


@pytest.mark.parametrize("saved", SAVED)
def test_files_mean_the_same_however_they_were_saved(start_node, tmp_path, saved):
    (tmp_path / "users").write_bytes(SAVED[saved](USERS).encode())
    node = start_node(conf=SAVED[saved](SETTINGS), aclfile=tmp_path / "users", save=None)
    clean = state(start_node(conf=SETTINGS + USERS, save=None))
    assert state(node) == clean
    rewrite_and_restart(node)
    assert state(node) == clean


def test_included_users_and_agents_survive_a_rewrite(start_node, tmp_path, free_port):
    port = free_port()
    (tmp_path / "more.conf").write_text(f"{USERS}sentinel monitor cache 127.0.0.1 {port} 1\n")
    node = start_node(conf=f"include {tmp_path}/more.conf\n", port=port, replica_ack="async",
                      sentinel_port=free_port(), user=["flagged", "on"])
    assert node.client()("ACL SETUSER app -get") == "OK"
    before = state(node)
    rewrite_and_restart(node)
    assert state(node) == before
    assert "User 'app' has several `user` lines" in node.log()


@pytest.mark.parametrize("text, reason", [
    ("requirepass=hunter2", "requirepass: put a plain space"),
    ("requirepass:hunter2", "requirepass: put a plain space"),
    ("masterauth\u00a0hunter2", "masterauth: put a plain space"),
    ("requirepass hunter2 # why", "a comment needs a line of its own"),
    ("save 60 5 # why", "a comment needs a line of its own"),
    ("include other.conf #why", "a comment needs a line of its own")])
def test_a_mistake_is_named_and_its_value_is_not(text, reason):
    result = subprocess.run([SERVER, "-", "--port", "0"], input=text.encode(), timeout=30,
                            capture_output=True)
    said = (result.stdout + result.stderr).decode()
    assert result.returncode and reason in said and "hunter2" not in said
