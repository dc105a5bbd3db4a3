"""The Debian package and `meson install`, unpacked into folders. Nothing is installed."""

import os
import re
import subprocess

import pytest

from sanitizers import not_sanitized
from servers import BUILD, ROOT, VARIANTS
from test_manual import links

pytestmark = not_sanitized("only a release build is packaged, and fits the emulator")

UNIT = "lib/systemd/system/shrike.service"


def output(*command, **options):
    return subprocess.check_output(list(map(str, command)), text=True, **options)


@pytest.fixture(scope="module")
def package():
    return output(ROOT / "scripts/package", "--no-build").split("Built ")[-1].strip()


@pytest.fixture(scope="module")
def root(package, tmp_path_factory):
    output("dpkg-deb", "--extract", package, folder := tmp_path_factory.mktemp("package"))
    return folder


def test_what_the_package_holds(package, root, tmp_path):
    version = output(root / "usr/bin/shrike-server", "--version", cwd=tmp_path).split()[1][:-1]
    assert os.path.basename(package) == f"shrike_{version}_amd64.deb"
    assert "librte-net-ixgbe" in output("dpkg-deb", "--field", package, "Depends")
    for program, section in [("bin/shrike-server", 1), ("bin/shrike-bench", 1),
                             ("sbin/shrike-nic-setup", 8)]:
        page = output("zcat", root / f"usr/share/man/man{section}/{program.split('/')[1]}"
                      f".{section}.gz").replace(r"\-", "-")
        flags = re.findall(r"--[a-z-]+", output(root / "usr" / program, "--help", cwd=tmp_path))
        assert flags and all(flag in page for flag in flags)
    assert "maxmemory" in output("zcat", root / "usr/share/man/man5/shrike.conf.5.gz")


def test_the_installed_manuals_links_lead_somewhere(root):
    targets = {target for page in root.glob("usr/share/doc/shrike/**/*.md")
               for target, _ in links(page)}
    assert root / "usr/share/doc/shrike/CHANGELOG.md" in targets
    assert [target for target in targets if not target.exists()] == []


def test_the_unit_names_the_packages_files(root):
    program, conf = re.search(r"(?m)^ExecStart=(\S+) (\S+)", (root / UNIT).read_text()).groups()
    default = re.search(r"(?m)^C .* (\S+)$", (root / "usr/lib/tmpfiles.d/shrike.conf").read_text())
    for path in (program, conf, default[1]):
        assert (root / path[1:]).is_file(), path


def test_meson_install_leaves_etc_alone(package, tmp_path):
    output("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", tmp_path)
    unit, = tmp_path.glob(f"**/{UNIT}")
    program = re.search(r"(?m)^ExecStart=/(\S+)", unit.read_text())[1]
    assert output(tmp_path / program, "--version").startswith("shrike-server")
    assert not list(tmp_path.glob("**/etc"))


def test_the_default_settings_serve_this_host_alone(root, start_node, tmp_path):
    conf = (root / "etc/shrike/shrike.conf").read_text().replace("/var/lib/shrike", str(tmp_path))
    assert "\nbind 127.0.0.1 -::1\n" in conf
    assert start_node(conf=conf).client()("SAVE") == "OK"
    assert (tmp_path / "dump.rdb").exists()


def test_af_xdp_needs_only_the_capabilities_that_are_granted(root, start_node, lab):
    unit = (root / UNIT).read_text() + (root / "usr/share/shrike/systemd/af-xdp.conf").read_text()
    granted = " ".join(re.findall(r"(?m)^AmbientCapabilities=(.*)", unit)).lower().split()
    # IPC_LOCK stands in for the unit's LimitMEMLOCK.
    bounds = ",".join(["-all,+ipc_lock", *(name.replace("cap_", "+") for name in granted)])
    node = start_node(VARIANTS["dpdk-1"], prefix=["setpriv", "--bounding-set", bounds])
    assert node.client()("SET a 1") == "OK"


def test_the_oldest_cpu_that_dpdk_supports(start_node):
    node = start_node(prefix=["qemu-x86_64", "-cpu", "Nehalem"], enable_debug_command="yes")
    with node.client() as client:
        assert client.info("server")["resp_parser"] == "sse4.2"
        for command in ["SETBIT a 100000 1", "PFADD b x", "HSET c x y", "DEBUG RELOAD"]:
            client(command)
        assert (client("BITCOUNT a"), client("PFCOUNT b"), client("DBSIZE")) == (1, 1, 3)
    output("qemu-x86_64", "-cpu", "Nehalem", BUILD / "app/bench/shrike-bench", "--port", node.port,
           "--requests", 100, "--connections", 1)
