"""Whatever clients see on four lcores, one order of their commands explains it."""

import pytest

from histories.checker import NotLinearizable, Operation, check
from histories.recorder import record
from test_blocking import block  # noqa: F401

CLIENTS = 6
OPERATIONS_PER_CLIENT = 40
ROUNDS = 20


def check_rounds(server, first_seed, rounds):
    clients = [server.client() for _ in range(CLIENTS)]
    outcomes = set()
    for seed in range(first_seed, first_seed + rounds):
        history = record(clients, seed, OPERATIONS_PER_CLIENT)
        try:
            check(history)
        except NotLinearizable as error:
            pytest.fail(f"--seed {seed}: {error}", pytrace=False)
        outcomes |= {(operation.command[0], operation.reply is None)
                     for operations in history for operation in operations}
    return outcomes


@pytest.mark.variants("sockets-4", "dpdk-4")
def test_histories_are_linearizable(node, request):
    rounds = request.config.getoption("rounds") or ROUNDS
    outcomes = check_rounds(node, request.config.getoption("seed") or 0, rounds)
    if rounds >= ROUNDS:
        assert outcomes >= {(name, gave_nothing) for name in ("EXEC", "BLMOVE", "BRPOP")
                            for gave_nothing in (False, True)}


@pytest.mark.variants("sockets-4")
def test_a_waiter_does_not_pass_over_a_key_whose_writer_is_busy(client, block):  # noqa: F811
    client("EVAL", "for n = 1, 1e5 do redis.call('rpush', 'long', n, n, n, n, n) end", 0)
    pushers = [block("BLPOP go 0") for _ in range(2)]
    for pusher in pushers:
        pusher.send("RPUSH second later")
    block("BLMPOP 0 1 slow LEFT COUNT 500000")
    waiter = block("BLPOP first second 0")
    client.pipeline(["MULTI", "RPUSH go 1 2", "RENAME long slow", "RPUSH first sooner", "EXEC"])
    assert waiter.reply() == [b"first", b"sooner"]


def test_the_model_explains_redis(redis):
    assert check_rounds(redis, 0, 5)


def operation(text, reply, sent, answered):
    """Semicolons join the commands of a SCRIPT or an EXEC."""
    def parse(command):
        name, *rest = command.split()
        if name in ("SCRIPT", "EXEC"):
            return name, list(map(parse, " ".join(rest).split(";")))
        return name, *(word.encode() for word in rest)

    return Operation(parse(text), reply, sent, answered)


def early(text, reply):
    return operation(text, reply, 1, 2)


def late(text, reply):
    return operation(text, reply, 3, 4)


# Each makes a history around one reply, and gives a reply that it allows and one that it does not.
HISTORIES = {
    "stale read": (lambda seen: [[early("MSET a 1", "OK")], [late("MGET a", seen)]],
                   [b"1"], [None]),
    "read of the future": (lambda seen: [[late("MSET a 1", "OK")], [early("MGET a", seen)]],
                           [None], [b"1"]),
    "torn MSET": (lambda seen: [[early("MSET a 1 b 1", "OK")], [early("MGET a b", seen)]],
                  [None, None], [b"1", None]),
    "reordered pipeline": (lambda seen: [[early("MSET a 1", "OK"), early("MSET b 1", "OK")],
                                         [early("MGET a b", seen)]],
                           [b"1", None], [None, b"1"]),
    "readers that disagree": (lambda seen: [[early("MSET a 1", "OK")], [early("MSET b 1", "OK")],
                                            [early("MGET a b", [b"1", None])],
                                            [early("MGET a b", seen)]],
                              [b"1", b"1"], [None, b"1"]),
    "lost update": (lambda seen: [[early("GETSET a 1", None)], [early("GETSET a 2", seen)]],
                    b"1", None),
    "interrupted script": (lambda seen: [[early("SCRIPT MGET a; MGET a", seen)],
                                         [early("MSET a 1", "OK")]],
                           [[b"1"], [b"1"]], [[None], [b"1"]]),
    "look inside MULTI": (lambda seen: [[early("EXEC MSET a 1; MSET a 2", ["OK", "OK"])],
                                        [early("MGET a", seen)]],
                          [b"2"], [b"1"]),
    "ignored WATCH": (lambda seen: [[operation("WATCH a", "OK", 0, 0), late("EXEC DEL b", seen)],
                                    [early("MSET a 1", "OK")]],
                      None, [0]),
    "needless abort": (lambda seen: [[operation("WATCH a", "OK", 0, 0), late("EXEC DEL b", seen)],
                                     [early("MSET b 1", "OK")]],
                       [1], None),
    "element moved twice": (lambda seen: [[early("BLMOVE a b RIGHT LEFT 1", b"x")],
                                          [early("BLMOVE a c RIGHT LEFT 1", seen)],
                                          [early("LPUSH a x", 1)]],
                            None, b"x"),
    "element in neither list": (lambda seen: [[early("LPUSH a x", 1),
                                               late("BLMOVE a b RIGHT LEFT 1", b"x")],
                                              [late("EXISTS a b", seen)]],
                                1, 0),
}


@pytest.mark.parametrize("build, allowed, wrong", HISTORIES.values(), ids=list(HISTORIES))
def test_the_checker_tells_a_bad_history_from_a_good_one(build, allowed, wrong):
    check(build(allowed))
    with pytest.raises(NotLinearizable):
        check(build(wrong))
