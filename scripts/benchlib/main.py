"""The command line."""

import argparse
import os
import pathlib
import re
import subprocess
import sys
from collections.abc import Callable

from . import clients, footprint, persistence, rates, replicated, replication, report, rows
from .processes import exit_on_signals
from .results import Section
from .settings import ROOT, SHRIKE, BenchError, Program, Settings, find_peers

FULL = {"duration": 1.0, "rounds": 3, "keys": 4_000_000}
QUICK = {"duration": 0.3, "rounds": 1, "keys": 400_000}


def _number(kind: type[float], least: float, most: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not least <= (value := kind(text)) <= most:
            raise argparse.ArgumentTypeError(f"{text} is not from {least} to {most}")
        return value
    return number


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text!r} is no regular expression: {error}") from error


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description="Runs Shrike beside Valkey and Redis, and prints the ratios as Markdown.")
    add = parser.add_argument
    add("patterns", nargs="*", type=_pattern, metavar="PATTERN",
        help="run only the rows whose names match one of these regular expressions")
    add("--list", action="store_true", help="print the rows' names and run nothing")
    add("--quick", action="store_true", help="a rough run: " +
        " ".join(f"--{name} {value}" for name, value in QUICK.items()))
    add("--duration", type=_number(float, 0.02, 3600), metavar="SECONDS",
        help=f"of one turn; data types get half ({FULL['duration']})")
    add("--rounds", type=_number(int, 1, 100), help=f"turns for each server ({FULL['rounds']})")
    add("--keys", type=_number(int, 1000, clients.KEYS_MAX),
        help=f"for GET and SET; all other sizes scale with it ({FULL['keys']})")
    add("--peer", action="append", default=[], metavar="PATH",
        help="a Valkey or Redis server to use instead of those on PATH; may be repeated")
    add("--peers-only", action="store_true", help="leave Shrike out")
    add("--build", type=pathlib.Path, metavar="FOLDER", help="the build folder (build/)",
        default=ROOT / os.environ.get("SHRIKE_BUILD", "build"))
    add("--no-build", action="store_true", help="use the programs in it as they are")
    add("--json", type=pathlib.Path, metavar="FILE", help="for every sample (FOLDER/bench.json)")
    add("--cpus", type=int, nargs=2, metavar=("SERVER", "CLIENT"),
        help="their CPUs (the first two allowed ones that are separate cores)")
    add("--first-port", type=_number(int, 1, 65535), default=16379, metavar="PORT",
        help="servers take the first free ports from here (16379)")
    return parser


def _core_of(cpu: int) -> str:
    return pathlib.Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/core_cpus_list").read_text()


def _choose_cpus(named: list[int] | None) -> tuple[int, int]:
    allowed = sorted(os.sched_getaffinity(0))
    if named:
        if named[0] == named[1] or not set(named) <= set(allowed):
            raise BenchError(f"--cpus takes two different CPUs out of {allowed}")
        return named[0], named[1]
    first, *others = allowed
    if not others:
        raise BenchError("the server and the client need a CPU each, and only one is allowed")
    return first, min(others, key=lambda cpu: _core_of(cpu) == _core_of(first))


def _settings(arguments: argparse.Namespace) -> Settings:
    build = arguments.build.absolute()
    programs = find_peers(arguments.peer, os.get_exec_path())
    if not programs:
        print("Found no valkey-server or redis-server to compare with; name one with --peer.",
              file=sys.stderr)
    if not arguments.peers_only:
        programs.insert(0, Program(SHRIKE, build / "app/server/shrike-server"))
    preset = QUICK if arguments.quick else FULL
    return Settings(programs, build / "app/bench/shrike-bench", arguments.patterns,
                    arguments.duration or preset["duration"],
                    int(arguments.rounds or preset["rounds"]),
                    int(arguments.keys or preset["keys"]), *_choose_cpus(arguments.cpus),
                    arguments.first_port)


def _row_names(settings: Settings) -> list[str]:
    names = [row.name for table in rows.tables(settings.keys) for group in table.groups
             for row in group.rows]
    names += replicated.row_names() + footprint.row_names() + persistence.row_names()
    names += replication.row_names()
    for pattern in settings.patterns:
        if not any(map(pattern.search, names)):
            raise BenchError(f"no row matches {pattern.pattern!r}; --list prints their names")
    return list(filter(settings.selects, names))


def _build(arguments: argparse.Namespace, settings: Settings) -> None:
    environment = {**os.environ, "SHRIKE_BUILD": str(arguments.build.absolute())}
    if not arguments.no_build and subprocess.call([ROOT / "scripts/build"], env=environment,
                                                  stdout=sys.stderr):
        raise BenchError("the build failed")
    for path in (settings.client, *(program.path for program in settings.programs)):
        if not path.exists():
            raise BenchError(f"{path} is missing; leave out --no-build")


def _measure(settings: Settings, sections: list[Section]) -> None:
    # Whatever this script does meanwhile stays off the servers' CPU.
    os.sched_setaffinity(0, os.sched_getaffinity(0) - {settings.server_cpu})
    for table in rows.tables(settings.keys):
        sections.append(rates.run_table(table, settings))
    sections.append(replicated.run_replicated(settings))
    sections.append(footprint.run_footprint(settings))
    sections.append(persistence.run_persistence(settings))
    sections.append(replication.run_replication(settings))


def _run(arguments: argparse.Namespace) -> int:
    settings = _settings(arguments)
    names = _row_names(settings)
    if arguments.list:
        print(*names, sep="\n")
        return 0
    if not settings.programs:
        raise BenchError("--peers-only needs a peer")
    json_path = arguments.json or arguments.build / "bench.json"
    _build(arguments, settings)
    if not os.access(json_path.parent, os.W_OK):
        raise BenchError(f"cannot write {json_path}; name another file with --json")

    sections: list[Section] = []
    try:
        _measure(settings, sections)
    finally:
        if sections := [section for section in sections if section.results]:
            print(report.markdown(sections, settings), end="")
            json_path.write_text(report.as_json(sections, settings))
    return int(any(result.errors for section in sections for result in section.results))


def main() -> int:
    arguments = _parser().parse_args()
    exit_on_signals()
    try:
        return _run(arguments)
    except (BenchError, OSError) as error:
        print(f"scripts/bench: {error}", file=sys.stderr)
        return 1
