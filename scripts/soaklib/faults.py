"""Packet loss, and the four ways in which the primary loses its place."""

import contextlib
import json

from benchlib.group import NAME, PORT, SENTINEL_PORT, Host, ask
from benchlib.links import run

from .nodes import Nodes


def lose_packets(percent: float) -> None:
    """In the client's namespace, where a packet passes one of these hooks once."""
    rule = f"numgen random mod 10000 < {round(percent * 100)} counter drop"
    chains = "".join(f"chain {hook} {{ type filter hook {hook} priority 0; {rule}; }}; "
                     for hook in ("prerouting", "output"))
    run("nft", f"table ip loss {{ {chains}}}")


def packets_lost() -> int:
    items = json.loads(run("nft", "--json", "list", "table", "ip", "loss"))["nftables"]
    return sum(part["counter"]["packets"] for item in items if "rule" in item
               for part in item["rule"]["expr"] if "counter" in part)


def _await_successor(nodes: Nodes, old: Host) -> None:
    nodes.until(lambda: nodes.successor(old), "a new primary")


def crash(nodes: Nodes, primary: Host) -> None:
    """It comes back with its last snapshot, once it has been replaced."""
    nodes.down = primary
    primary.kill()
    _await_successor(nodes, primary)
    primary.start()
    nodes.down = None


def restart(nodes: Nodes, primary: Host) -> None:
    """It comes back at once, and empty."""
    primary.kill()
    (primary.folder / "dump.rdb").unlink(missing_ok=True)
    primary.start()
    _await_successor(nodes, primary)


def planned(nodes: Nodes, primary: Host) -> None:
    nodes.until(lambda: nodes.successor(primary)
                or ask(primary.address, SENTINEL_PORT, f"SENTINEL FAILOVER {NAME}"),
                "SENTINEL FAILOVER to be accepted")
    _await_successor(nodes, primary)


def partition(nodes: Nodes, primary: Host) -> None:
    with nodes.group.isolating(primary):
        _await_successor(nodes, primary)


FAULTS = (crash, restart, planned, partition)
_KILLING = (crash, restart)


def prepare(nodes: Nodes, number: int) -> None:
    """The survivor is to win the planned failover and no other, so that it serves in both roles."""
    priority = 1 if FAULTS[number % len(FAULTS)] is planned else 200
    nodes.tell(nodes.survivor, f"CONFIG SET replica-priority {priority}")


def inflict(nodes: Nodes, number: int) -> str:
    """Breaks the primary while the nodes are saving, and returns the fault's name."""
    fault = FAULTS[number % len(FAULTS)]
    while (primary := nodes.primary()) is nodes.survivor and fault in _KILLING:
        planned(nodes, primary)
    for host in nodes.hosts:
        with contextlib.suppress(OSError):  # It may be saving already.
            ask(host.address, PORT, "BGSAVE")
    fault(nodes, primary)
    return fault.__name__
