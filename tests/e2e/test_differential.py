"""Random commands of every family have the same outcome in Shrike as in Redis."""

import pytest

from differential.engine import Comparison, EventComparison
from differential.family import all_families
from servers import VARIANTS

QUICK_ROUNDS = 3


@pytest.fixture(params=[*all_families(), "mixed"])
def check(request, variant):
    def run(comparison):
        __tracebackhide__ = True
        seed = request.config.getoption("seed")
        if seed is None:
            # Each variant and protocol gets sequences of its own.
            seed = (list(VARIANTS).index(variant.name) * 10 + comparison.protocol) * 1_000_000
        names = list(all_families()) if request.param == "mixed" else [request.param]
        comparison.check_random(names, seed, request.config.getoption("rounds") or QUICK_ROUNDS)
    return run


@pytest.mark.parametrize("protocol", [2, 3], ids=["resp2", "resp3"])
def test_replies_and_data(check, node, redis8, protocol):
    check(Comparison(node, redis8, protocol))


@pytest.mark.variants("sockets-4")
def test_events(check, node, redis8):
    check(EventComparison(node, redis8, 2))
