"""Fixtures of the end-to-end tests. docs/testing.md describes them."""

import contextlib
import os

import pytest

from certificates import Identity
from clusters import Cluster
from differential.engine import Comparison
from dpdk_ports import link, start_on  # noqa: F401
from groups import Group
from lab import Lab
from sanitizers import no_sanitizer_report, sanitizer_reports  # noqa: F401
from servers import VARIANTS, Node, Redis, redis_version, reserved_port
from shared import SharedServer

REDIS_MODEL = (8, 8)


def pytest_generate_tests(metafunc):
    if "variant" in metafunc.fixturenames:
        marker = metafunc.definition.get_closest_marker("variants")
        usual = metafunc.config.getoption("usual_variant") or list(VARIANTS)
        metafunc.parametrize("variant", marker.args if marker else usual, indirect=True)


def variant_name(item):
    return item.callspec.params.get("variant", "") if hasattr(item, "callspec") else ""


def pytest_collection_modifyitems(config, items):
    """Groups the tests by variant, so that one shared node runs at a time."""
    wanted = ["", *(config.getoption("variant") or VARIANTS)]
    config.hook.pytest_deselected(items=[i for i in items if variant_name(i) not in wanted])
    items[:] = [item for name in dict.fromkeys(wanted) for item in items
                if variant_name(item) == name]


@pytest.fixture(scope="session", autouse=True)
def lab_if_root():
    """As root, the whole run moves into the lab's client namespace, with its own loopback."""
    with Lab() if os.geteuid() == 0 else contextlib.nullcontext() as entered:
        yield entered


@pytest.fixture(scope="session")
def lab(lab_if_root):
    return lab_if_root or pytest.skip("a DPDK port in a network namespace needs root")


@pytest.fixture
def variant(request):
    chosen = VARIANTS[request.param]
    if chosen.driver == "dpdk":
        request.getfixturevalue("lab")
    return chosen


@pytest.fixture(scope="session")
def shared_node(tmp_path_factory, lab_if_root):
    shared = SharedServer(lambda variant: Node(tmp_path_factory.mktemp("node"), variant,
                                               lab_if_root, enable_debug_command="yes"))
    with contextlib.closing(shared):
        yield shared


@pytest.fixture(scope="session")
def shared_redis(tmp_path_factory):
    shared = SharedServer(lambda: Redis(tmp_path_factory.mktemp("redis"),
                                        enable_debug_command="yes"))
    with contextlib.closing(shared):
        yield shared


@pytest.fixture
def node(shared_node, variant):
    yield shared_node.acquire(variant)
    shared_node.release()


@pytest.fixture
def client(node):
    return node.client()


@pytest.fixture
def redis(shared_redis):
    yield shared_redis.acquire()
    shared_redis.release()


@pytest.fixture
def redis8(redis):
    if redis_version() < REDIS_MODEL:
        pytest.skip("needs Redis %d.%d, not %d.%d: set SHRIKE_TEST_REDIS"
                    % (*REDIS_MODEL, *redis_version()))
    return redis


@pytest.fixture
def compare(node, redis8):
    """compare("SET k v", ["GET", "k"]) checks replies and final data, in RESP2 and RESP3."""
    def check(*commands):
        __tracebackhide__ = True
        for protocol in (2, 3):
            Comparison(node, redis8, protocol).check(commands)
    return check


@pytest.fixture
def cleanup():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def free_port(cleanup):
    return lambda count=1: cleanup.enter_context(reserved_port(count))


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    return Identity(tmp_path_factory.mktemp("certificates"), "Test authority")


@pytest.fixture(scope="session")
def identity(authority):
    """start_node(tls=identity) serves TLS only, and its clients use the same certificate."""
    return authority.issue("node")


def started(server, cleanup):
    cleanup.callback(server.close)
    server.start()
    return server


@pytest.fixture
def start_node(tmp_path_factory, cleanup, lab_if_root):
    """start_node(variant, conf="text of a file", maxmemory="10mb"); every argument is optional."""
    def start(variant=VARIANTS["sockets-1"], conf=None, **settings):
        directory = tmp_path_factory.mktemp("node")
        return started(Node(directory, variant, lab_if_root, conf, **settings), cleanup)
    return start


@pytest.fixture
def start_redis(tmp_path_factory, cleanup):
    def start(conf=None, **settings):
        return started(Redis(tmp_path_factory.mktemp("redis"), conf, **settings), cleanup)
    return start


@pytest.fixture
def group(tmp_path_factory, cleanup, lab_if_root):
    """An empty sentinel group; groups.py says how to fill it."""
    return Group(tmp_path_factory, cleanup, lab_if_root)


@pytest.fixture
def cluster(tmp_path_factory, cleanup, lab_if_root):
    """An empty cluster; clusters.py says how to fill it."""
    return Cluster(tmp_path_factory, cleanup, lab_if_root)
