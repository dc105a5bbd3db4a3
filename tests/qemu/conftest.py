"""One guest for the whole run. The tests are the steps of one story, and run in order."""

import contextlib

import pytest

from guest import Guest, build_network


@pytest.fixture(scope="session")
def guest():
    build_network()
    with contextlib.closing(Guest()) as started:
        started.boot("intel_iommu=off")
        yield started
