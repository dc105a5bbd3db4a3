"""Runs a table of rates: the servers take turns, round after round."""

import contextlib
import dataclasses
import shutil
from collections.abc import Sequence

from . import clients, links
from .clients import Sample
from .interfaces import prepared
from .report import show_progress
from .results import Result, Section, Target, noting_failure
from .rows import Group, Row, Table
from .servers import Server
from .settings import Program, Settings


@dataclasses.dataclass
class _Stage:
    """A table's servers, which start when they are first needed and again after a crash."""

    settings: Settings
    table: Table
    network: links.Network
    cleanup: contextlib.ExitStack
    running: dict[Program, Server] = dataclasses.field(default_factory=dict)

    def empty_server(self, program: Program) -> Server:
        server = self.running.get(program)
        if server and server.process.poll() is None:
            with server.awake():
                server.ask("FLUSHALL SYNC")
            return server
        new = self.cleanup.enter_context(
            prepared(self.table.interface, program, self.network.add_link(program), self.settings))
        new.pause()
        self.running[program] = new
        return new


def _reason_to_leave_out(row: Row, table: Table, settings: Settings) -> str:
    if row.memtier and not shutil.which(clients.MEMTIER):
        return f"{clients.MEMTIER} is not installed"
    return links.obstacle(table.transport, settings)


def _sample(server: Server, settings: Settings, row: Row, keys: int, seed: int) -> Sample:
    if row.memtier:
        return clients.run_memtier(server, settings, row.flags, settings.seconds, row.require_hits)
    flags = ["--keys", keys, "--seed", seed, *clients.timing_flags(settings), *row.flags]
    if row.require_hits:
        flags.append("--require-hits")
    if not server.program.is_shrike:
        flags += row.peer_flags
    return clients.run_bench(server, settings, flags)


def _run_row(loaded: Sequence[Server], settings: Settings, row: Row, keys: int,
             result: Result) -> None:
    for number in range(settings.rounds):
        # Another server leads each round, so that a drift in the machine favours none.
        for turn in range(len(loaded)):
            server = loaded[(number + turn) % len(loaded)]
            if server.program.name not in result.errors:
                with noting_failure(server.program, result), server.awake():
                    result.add(server.program, _sample(server, settings, row, keys, number + 2))
    show_progress(result)


def _run_group(stage: _Stage, group: Group, wanted: dict[Row, Result]) -> None:
    loaded = []
    for program in stage.settings.programs:
        with noting_failure(program, *wanted.values()):
            server = stage.empty_server(program)
            with server.awake():
                server.ask(f"CONFIG SET maxmemory {group.maxmemory} maxmemory-policy "
                           + ("allkeys-lru" if group.maxmemory else "noeviction"))
                if group.fill_flags is not None:
                    clients.fill(server, stage.settings, group.keys, *group.fill_flags)
            loaded.append(server)
    for row, result in wanted.items():
        _run_row(loaded, stage.settings, row, group.keys, result)


def run_table(table: Table, settings: Settings) -> Section:
    section = Section(table.title, mean_target=table.mean_target)
    work = []
    for group in table.groups:
        results = {row: Result(row.name, "ops/s", Target(row.target) if row.target else None,
                               note=row.note, left_out=_reason_to_leave_out(row, table, settings))
                   for row in group.rows if settings.selects(row.name)}
        section.results += results.values()
        if wanted := {row: result for row, result in results.items() if not result.left_out}:
            work.append((group, wanted))
    if work:
        settings = dataclasses.replace(settings, seconds=settings.seconds * table.time_share)
        with links.network(table.transport, settings) as network, contextlib.ExitStack() as cleanup:
            stage = _Stage(settings, table, network, cleanup)
            for group, wanted in work:
                _run_group(stage, group, wanted)
    return section
