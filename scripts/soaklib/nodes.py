"""Questions to the group, asked again when a packet is lost or the primary has moved."""

from collections.abc import Callable
from typing import TypeVar

from benchlib.group import PORT, Group, Host, ask, wait_for
from benchlib.settings import BenchError

Answer = TypeVar("Answer")


def info(host: Host, section: str) -> dict[str, str]:
    lines = ask(host.address, PORT, f"INFO {section}")[0].splitlines()
    return {name: value for name, _, value in (line.partition(":") for line in lines)}


class Nodes:
    def __init__(self, group: Group) -> None:
        self.group, self.hosts = group, group.hosts
        # A restart would hide growth, so no fault kills this one.
        self.survivor = self.hosts[-1]
        self.down: Host | None = None

    def check_alive(self) -> None:
        for host in self.hosts:
            if host is not self.down and (status := host.processes[0].poll()) is not None:
                raise BenchError(f"the node at {host.address} ended with status {status}")

    def until(self, question: Callable[[], Answer | None], what: str) -> Answer:
        """The first answer that is not empty."""
        answers: list[Answer] = []

        def is_answered() -> bool:
            self.check_alive()
            if answer := question():
                answers.append(answer)
            return bool(answers)

        wait_for(is_answered, what)
        return answers[0]

    def tell(self, host: Host, command: str) -> list[str]:
        return self.until(lambda: ask(host.address, PORT, command), f"a reply to {command}")

    def _serving(self, hosts: list[Host], members: int) -> Host | None:
        for host in hosts:
            state = info(host, "replication")
            if state["in_sync_state"] == "serving" and int(state["in_sync_nodes"]) >= members:
                return host
        return None

    def primary(self) -> Host:
        """Waits until every node is in its set."""
        return self.until(lambda: self._serving(self.hosts, len(self.hosts)), "a whole in-sync set")

    def successor(self, old: Host) -> Host | None:
        return self._serving([host for host in self.hosts if host is not old], 2)
