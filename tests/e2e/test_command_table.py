"""COMMAND: cluster clients and ACLs rely on every row being what Redis says it is."""

import re
import subprocess

import pytest

from resp import Error
from servers import ROOT

pytestmark = pytest.mark.variants("sockets-1")

FIELDS = ["name", "arity", "flags", "first key", "last key", "step", "categories", "tips"]


def rows(commands):
    """Every command and subcommand of a RESP3 COMMAND reply, by name."""
    found = {}
    for command in commands:
        specs = [{k: v for k, v in spec.items() if k != b"notes"} for spec in command[8]]
        found[command[0].decode()] = {**dict(zip(FIELDS, command)), "key specs": specs}
        found.update(rows(command[9]))
    return found


def test_every_row_equals_redis(node, redis8):
    ours, theirs = (rows(server.client(3)("COMMAND")) for server in (node, redis8))
    ours = {name: row for name, row in ours.items() if not name.startswith("insync")}
    assert {"get", "client|list"} <= set(ours) <= set(theirs)
    differences = [f"{name}: {field} is {value}, not {theirs[name][field]}"
                   for name, row in ours.items() for field, value in row.items()
                   if value != theirs[name][field]]
    assert not differences, "\n".join(differences)


def test_no_other_command_of_redis_is_missing(node, redis8):
    ours, theirs = (set(server.client()("COMMAND LIST")) for server in (node, redis8))
    left_out = re.compile(rb"V[A-Z]+|ar[a-z]+|module\|(load|loadex|unload)|restore-asking")
    assert [name for name in theirs - ours if not left_out.fullmatch(name)] == []


def test_cluster_commands_say_that_there_is_no_cluster(compare):
    compare("CLUSTER", "CLUSTER x", "CLUSTER HELP", "CLUSTER INFO", "CLUSTER KEYSLOT",
            "CLUSTER KEYSLOT a", "CLUSTER SLOTS", "READONLY", "READWRITE", "ASKING",
            "TRIMSLOTS RANGES 1 0 1")


def test_every_row_finds_the_keys_that_redis_finds(node, redis8):
    ours, theirs = node.client(3), redis8.client(3)
    tails = ["a b c d e f g h i", "2 a b c d e f g h", "a 2 b c d e f g h", "STREAMS a b c d"]
    requests = [["COMMAND", "GETKEYSANDFLAGS", *name.split("|"), *tail.split()[:count]]
                for name, row in rows(ours("COMMAND")).items()
                if row["key specs"] and not name.startswith("insync")
                for tail in tails for count in range(10)]
    differences = {}
    for at in range(0, len(requests), 500):
        part = requests[at:at + 500]
        for request, got, wanted in zip(part, ours.pipeline(part), theirs.pipeline(part)):
            if got != wanted:
                differences.setdefault(request[2], f"{' '.join(request[2:])}: {got}, not {wanted}")
    assert not differences, "\n".join(differences.values())


def test_replies_equal_redis(compare):
    compare("COMMAND INFO get nothing config|get ping mset", "COMMAND DOCS nothing",
            "COMMAND GETKEYS nothing", "COMMAND GETKEYS ping", "COMMAND GETKEYS get",
            "COMMAND GETKEYS mset a 1 b 2", "COMMAND GETKEYSANDFLAGS set a 1 GET",
            "COMMAND LIST x", "COMMAND LIST FILTERBY x y", "COMMAND LIST FILTERBY MODULE x",
            "COMMAND LIST FILTERBY ACLCAT x", "COMMAND LIST FILTERBY PATTERN CONFIG|G*",
            "COMMAND COUNT x", "COMMAND x")


def test_count_and_list_agree_with_the_table(node):
    client = node.client(3)
    table = rows(client("COMMAND"))
    assert client("COMMAND COUNT") == sum("|" not in name for name in table)
    assert sorted(client("COMMAND LIST")) == sorted(name.encode() for name in table)
    assert sorted(client("COMMAND LIST FILTERBY ACLCAT Admin")) == sorted(
        name.encode() for name, row in table.items() if "@admin" in row["categories"])


def spelled(argument):
    """An argument of COMMAND DOCS, in a notation of its own."""
    parts = [spelled(inner) for inner in argument.get(b"arguments", [])]
    body = {b"oneof": f"oneof({', '.join(parts)})", b"block": f"block({', '.join(parts)})",
            b"pure-token": "", b"string": argument[b"name"].decode()}[argument[b"type"]]
    marks = {"optional": "?", "multiple": "+", "multiple_token": "!"}
    return (f"{argument.get(b'token', b'').decode()} {body}".strip()
            + "".join(marks[flag] for flag in argument.get(b"flags", [])))


def test_docs_describe_the_arguments(node):
    client = node.client(3)
    expected = {
        "auth": ["username?", "password"],
        "hello": ["block(protover, block(AUTH username, password)?, SETNAME clientname?)?"],
        "config|set": ["block(name, value)+"],
        "client|pause": ["timeout", "oneof(WRITE, ALL)?"],
        "client|list": ["oneof(TYPE oneof(NORMAL, MASTER, REPLICA, PUBSUB), ID client-id+)?"],
        "info": ["section?+"],
    }
    docs = client("COMMAND", "DOCS", *expected)
    assert {name.decode(): list(map(spelled, doc[b"arguments"]))
            for name, doc in docs.items()} == expected


def test_every_command_is_documented(node):
    client = node.client(3)
    for name, doc in client("COMMAND DOCS").items():
        assert doc[b"summary"] and doc[b"group"], name
        if name != b"cluster" and name + b"|help" in doc.get(b"subcommands", {}):
            assert not isinstance(client(name, "HELP"), Error)


def test_reference_pages_are_current(tmp_path):
    subprocess.run([ROOT / "scripts/reference", tmp_path], check=True)
    for page in ("commands.md", "settings.md"):
        assert (ROOT / "docs" / page).read_text() == (tmp_path / page).read_text(), \
            "run scripts/reference"
