"""Under a sanitizer a pass of defragmentation moves every cell, so a stale pointer is reported."""

import pytest

from samples import MANY, consumers, field_expiry, fill, plain
from sanitizers import SANITIZED
from waiting import wait_until


@pytest.mark.skipif(not SANITIZED, reason="the slabs move a cell only to empty one of them")
@pytest.mark.variants("sockets-4")
def test_values_of_every_kind_are_whole_after_moving(start_node, variant):
    client = start_node(variant, activedefrag="no", active_defrag_ignore_bytes=1,
                        active_defrag_threshold_lower=0, active_defrag_cycle_min=50).client()
    fill(client, plain, consumers, field_expiry)
    digest = client("DEBUG DIGEST")
    client("CONFIG SET activedefrag yes")
    # Three collections have that many cells, so this takes more than one pass.
    wait_until(lambda: int(client.info("stats")["active_defrag_hits"]) > 7 * len(MANY))
    assert client("DEBUG DIGEST") == digest
