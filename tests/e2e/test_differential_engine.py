"""The differential engine notices differences, and only real ones."""

import pytest

from differential.engine import Comparison, EventComparison
from differential.family import all_families
from differential.replies import same
from resp import NULL_ARRAY, Double, Error, Set


@pytest.mark.parametrize("family", all_families())
def test_two_redis_servers_agree_on_generated_commands(redis8, start_redis, family):
    Comparison(start_redis(), redis8, 3).check_random([family], seed=1, rounds=2)


def test_a_different_reply_is_reported_without_the_commands_that_do_not_matter(redis, start_redis):
    commands = [f"SET other{n} v" for n in range(50)]
    with pytest.raises(AssertionError) as failure:
        Comparison(start_redis(proto_max_bulk_len="1mb"), redis, 2).check(
            [*commands, "SETRANGE k 2000000 x", "PING"])
    assert str(failure.value).splitlines()[1] == "  > SETRANGE k 2000000 x"


def test_different_final_data_is_reported(redis, start_redis):
    with pytest.raises(AssertionError, match="> GET k"):
        Comparison(start_redis(), redis, 2).check(
            [["EVAL", "redis.call('set', 'k', redis.call('info', 'server'))", 0]])


def test_a_missing_event_is_reported(redis8, start_redis):
    with pytest.raises(AssertionError, match=r"(?s)> APPEND k v.*Shrike: \[\].*:append"):
        EventComparison(start_redis('rename-command APPEND ""'), redis8, 2).check(
            ["SET k v", "APPEND k v"])


@pytest.mark.parametrize("one, other", [
    ("OK", b"OK"), ("ERR", Error("ERR")), (1, True), (None, NULL_ARRAY), ([], Set()),
    (Double("1"), Double("1.0")), ([[1]], [[1, 2]]), ({b"a": 1, b"b": 2}, {b"b": 2, b"a": 1})])
def test_replies_that_only_look_alike_differ(one, other):
    assert same(one, one) and not same(one, other)
