"""Random commands of every family get the same replies from Shrike as from Redis."""

import pytest

from differential.engine import Comparison
from differential.family import all_families
from servers import VARIANTS

QUICK_ROUNDS = 3


@pytest.mark.parametrize("protocol", [2, 3], ids=["resp2", "resp3"])
@pytest.mark.parametrize("family", [*all_families(), "mixed"])
def test_random_commands(node, redis8, variant, family, protocol, pytestconfig):
    rounds = pytestconfig.getoption("rounds") or QUICK_ROUNDS
    seed = pytestconfig.getoption("seed")
    if seed is None:
        # Each variant and protocol gets sequences of its own.
        seed = (list(VARIANTS).index(variant.name) * 10 + protocol) * 1_000_000
    names = list(all_families()) if family == "mixed" else [family]
    Comparison(node, redis8, protocol).check_random(names, seed, rounds)
