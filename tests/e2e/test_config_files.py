"""Config and ACL files as people keep them."""

import subprocess

import pytest

from resp import Client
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
    node.await_log("User 'app' has several `user` lines")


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


def test_quotes_in_an_acl_file_are_pointed_out(start_node, tmp_path):
    (path := tmp_path / "users").write_text('user app on >"pw"\n')
    node = start_node(aclfile=path)
    node.await_log("users:1: in an ACL file, a quote is part of")
    path.write_text('user app on ">a b"\n')
    assert "a quote is part of" in node.client()("ACL LOAD")


@pytest.mark.parametrize("kind", ["cluster", "agent"])
def test_a_nodes_own_files_after_a_visit_to_an_editor(start_node, free_port, kind):
    port, other = free_port(), free_port()
    conf, mark = {
        "cluster": (f"cluster-enabled yes\ncluster-port {other}", "myself"),
        "agent": (f"sentinel-port {other}\nsentinel monitor m 127.0.0.1 {port} 1", "myid")}[kind]
    node = start_node(conf=conf, port=port, replica_ack="async")

    def own_id():
        with Client(node.connect(port=port if kind == "cluster" else other)) as client:
            return client("CLUSTER MYID" if kind == "cluster" else "SENTINEL MYID")

    before = own_id()
    node.stop()
    path, = (path for path in node.directory.iterdir()
             if path != node.log_path and mark.encode() in path.read_bytes())
    path.write_bytes(SAVED["windows"](path.read_text()).rstrip().encode())
    node.start()
    assert own_id() == before and len(before) == 40
    node.stop()
    path.write_text(path.read_text(), encoding="utf-16")
    node.spawn()
    assert node.process.wait(30) == 1 and "UTF-16" in node.log()
    node.kill()
