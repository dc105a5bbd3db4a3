"""The ways to talk to a server, and what each needs on both sides."""

import contextlib
import pathlib
import tempfile
from collections.abc import Iterator

from . import links, servers
from .links import Link
from .servers import Server
from .settings import Program, Settings

CROWD_FLAGS = ("--maxclients", 11_000)
CLUSTERED = ("cluster", "shard-ports")


def _tls_link(link: Link, port: int, folder: pathlib.Path) -> Link:
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    links.run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
              "-nodes", "-subj", "/CN=bench", "-keyout", key, "-out", certificate)
    return link.with_flags("--tls-port", port, "--tls-cert-file", certificate,
                           "--tls-key-file", key, "--tls-auth-clients", "no",
                           client=("--port", port, "--tls", "--cacert", certificate))


def _link_for(interface: str, program: Program, link: Link, spare_port: int,
              folder: pathlib.Path) -> Link:
    if interface == "tls":
        return _tls_link(link, spare_port, folder)
    if interface == "shard-ports" and program.is_shrike:
        return link.with_flags("--shard-ports", "yes", "--shard-first-port", spare_port,
                               client=("--cluster", "--port", spare_port))
    if interface in CLUSTERED:
        return link.with_flags("--cluster-enabled", "yes", "--cluster-port", spare_port,
                               client=("--cluster",))
    return {"plain": link,
            "crowded": link.with_flags(*CROWD_FLAGS),
            "resp3": link.with_flags(client=("--protocol", 3)),
            "aof": link.with_flags("--appendonly", "yes", "--auto-aof-rewrite-percentage", 0),
            }[interface]


@contextlib.contextmanager
def prepared(interface: str, program: Program, link: Link, settings: Settings) -> Iterator[Server]:
    """A server that is ready for load. A cluster has this one node."""
    with tempfile.TemporaryDirectory(prefix="shrike-bench-") as folder:
        link = _link_for(interface, program, link, links.loopback(settings, link.port).port,
                         pathlib.Path(folder))
        with servers.started(program, link, settings) as server:
            server.wait_until_ready(lambda: server.ask("PING"))
            if "--cluster-enabled" in link.server_flags:
                server.ask("CLUSTER ADDSLOTSRANGE 0 16383")
                servers.wait_until(lambda: server.info("cluster_state", "CLUSTER INFO") == "ok",
                                   "forming the cluster")
            yield server
