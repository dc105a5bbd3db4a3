"""The command line."""

import argparse
import functools
import os
import pathlib
import re
import shlex
import subprocess
import sys
from collections.abc import Callable

from . import clients, rates, replicated, report, rows
from .floor import FLOOR
from .footprint import FOOTPRINT
from .latency import LATENCY
from .measures import Suite, run_suite
from .memory import CACHING, MEMORY
from .persistence import PERSISTENCE
from .processes import exit_on_signals
from .replication import REPLICATION
from .results import Report
from .scaling import CLUSTER_COST, GROWTH, LCORES
from .settings import ROOT, SHRIKE, BenchError, Program, Remote, Settings, find_peers, locate
from .stages import STAGES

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


def _cpus(text: str) -> list[int]:
    ranges = [re.fullmatch(r"(\d{1,4})(?:-(\d{1,4}))?", part) for part in text.split(",")]
    cpus = {cpu for ends in ranges if ends
            for cpu in range(int(ends[1]), int(ends[2] or ends[1]) + 1)}
    if not cpus or not all(ranges):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of CPUs, such as 2-5,8")
    return sorted(cpus)


def _add_remote_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group(
        "two hosts", "The servers run on another host, where --peer looks for them.").add_argument
    add("--remote", metavar="IP", help="its kernel's address, on which the servers listen")
    add("--via", type=shlex.split, metavar="COMMAND", help="what runs a command there (ssh IP)")
    add("--shrike", default="shrike-server", metavar="PATH", help="there (shrike-server)")
    add("--shrike-flags", type=shlex.split, default=[], metavar="FLAGS",
        help="such as '--dpdk-device 0000:3b:00.0 --dpdk-address 192.0.2.5/24'")
    add("--client-flags", type=shlex.split, default=[], metavar="FLAGS", help="for shrike-bench")
    add("--server-cpus", type=_cpus, default=[0], metavar="CPUS",
        help="Shrike's lcores; the peers get these CPUs and as many io-threads (0)")
    add("--client-cpus", type=_cpus, metavar="CPUS", help="here (all but the first)")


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
        help=f"of one turn; the command rows get half ({FULL['duration']})")
    add("--rounds", type=_number(int, 1, 100), help=f"turns for each server ({FULL['rounds']})")
    add("--keys", type=_number(int, 1000, clients.KEYS_MAX),
        help=f"for GET and SET; all other sizes scale with it ({FULL['keys']})")
    add("--peer", action="append", default=[], metavar="PATH",
        help="a Valkey or Redis server to use instead of those on PATH; may be repeated")
    add("--peers-only", action="store_true", help="leave Shrike out")
    add("--no-peers", action="store_true", help="measure Shrike alone")
    add("--build", type=pathlib.Path, metavar="FOLDER", help="the build folder (build/)",
        default=ROOT / os.environ.get("SHRIKE_BUILD", "build"))
    add("--no-build", action="store_true", help="use the programs in it as they are")
    add("--json", type=pathlib.Path, metavar="FILE", help="for every sample (FOLDER/bench.json)")
    add("--charts", type=pathlib.Path, metavar="FOLDER", help="draw SVG charts there")
    add("--redraw", type=pathlib.Path, nargs="+", metavar="FILE",
        help="measure nothing, and report these saved results; a later file's figures win")
    add("--cpus", type=int, nargs=2, metavar=("SERVER", "CLIENT"),
        help="their CPUs (the first two allowed ones that are separate cores)")
    add("--first-port", type=_number(int, 1, 65535), default=16379, metavar="PORT",
        help="servers take the first free ports from here (16379)")
    _add_remote_flags(parser)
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


def _remote(arguments: argparse.Namespace) -> Remote | None:
    if not arguments.remote:
        if arguments.via or arguments.shrike_flags or arguments.client_cpus:
            raise BenchError("the flags for two hosts need --remote")
        return None
    on_port = re.search(r"--dpdk-address ([^/ ]+)", " ".join(arguments.shrike_flags))
    return Remote(arguments.via or ["ssh", "--", arguments.remote], arguments.remote,
                  on_port[1] if on_port else arguments.remote, arguments.server_cpus,
                  arguments.shrike_flags, arguments.client_flags)


def _programs(arguments: argparse.Namespace, remote: Remote | None) -> list[Program]:
    programs = []
    if not arguments.no_peers:
        programs = find_peers(arguments.peer, remote.prefix if remote else ())
        if not programs:
            print("Found no valkey-server or redis-server to compare with; name one with --peer.",
                  file=sys.stderr)
    if not arguments.peers_only:
        programs.insert(0, Program(SHRIKE, locate(arguments.shrike, remote.prefix) if remote else
                                   arguments.build.absolute() / "app/server/shrike-server"))
    return programs


def _settings(arguments: argparse.Namespace) -> Settings:
    preset, remote = QUICK if arguments.quick else FULL, _remote(arguments)
    if remote:
        allowed = sorted(os.sched_getaffinity(0))
        server_cpu, client_cpus = remote.cpus[0], arguments.client_cpus or allowed[1:] or allowed
    else:
        server_cpu, *client_cpus = _choose_cpus(arguments.cpus)
    return Settings(_programs(arguments, remote),
                    arguments.build.absolute() / "app/bench/shrike-bench", arguments.patterns,
                    arguments.duration or preset["duration"],
                    int(arguments.rounds or preset["rounds"]),
                    int(arguments.keys or preset["keys"]), server_cpu, client_cpus,
                    arguments.first_port, remote)


def _suites(settings: Settings) -> list[Suite]:
    if settings.remote:
        return [LATENCY]
    return [LATENCY, FLOOR, LCORES, CLUSTER_COST, GROWTH, STAGES, MEMORY, CACHING, FOOTPRINT,
            PERSISTENCE, REPLICATION]


def _row_names(settings: Settings) -> list[str]:
    names = [row.name for table in rows.tables(settings) for group in table.groups
             for row in group.rows]
    names += [] if settings.remote else replicated.row_names()
    names += [name for suite in _suites(settings) for name in suite.row_names()]
    for pattern in settings.patterns:
        if not any(map(pattern.search, names)):
            raise BenchError(f"no row matches {pattern.pattern!r}; --list prints their names")
    return list(filter(settings.selects, names))


def _build(arguments: argparse.Namespace, settings: Settings, names: list[str]) -> None:
    needed = [settings.client]
    if not settings.remote:
        needed += [program.path for program in settings.programs]
    if not arguments.no_build:
        commands: list[list[str]] = [[str(ROOT / "scripts/build")]]
        if set(names) & set(LCORES.row_names()):
            commands.append(["ninja", "-C", str(arguments.build), "app/bench/shrike-feed"])
        environment = {**os.environ, "SHRIKE_BUILD": str(arguments.build.absolute())}
        if any(subprocess.call(each, env=environment, stdout=sys.stderr) for each in commands):
            raise BenchError("the build failed")
    for path in needed:
        if not path.exists():
            raise BenchError(f"{path} is missing; leave out --no-build")


def _measure(settings: Settings, results: Report) -> None:
    if not settings.remote:
        # Whatever this script does meanwhile stays off the servers' CPU.
        os.sched_setaffinity(0, os.sched_getaffinity(0) - {settings.server_cpu})
    for table in rows.tables(settings):
        results.add(rates.run_table(table, settings))
    if not settings.remote:
        results.add(replicated.run_replicated(settings))
    for suite in _suites(settings):
        results.add(run_suite(suite, settings))


def _chart_drawer(folder: pathlib.Path | None) -> Callable[[Report], None]:
    """Finds any obstacle before the measuring. Only charts need matplotlib."""
    if not folder:
        return lambda _: None
    try:
        from .charts import draw_charts
    except ImportError as error:
        raise BenchError(f"--charts needs the package python3-matplotlib: {error}") from error
    folder.mkdir(parents=True, exist_ok=True)
    return functools.partial(draw_charts, folder)


def _run(arguments: argparse.Namespace) -> int:
    draw = _chart_drawer(arguments.charts)
    if arguments.redraw:
        results = report.read_json(arguments.redraw)
        print(report.markdown(results), end="")
        draw(results)
        return 0
    settings = _settings(arguments)
    names = _row_names(settings)
    if arguments.list:
        print(*names, sep="\n")
        return 0
    if not settings.programs:
        raise BenchError("--peers-only needs a peer")
    json_path = arguments.json or arguments.build / "bench.json"
    _build(arguments, settings, names)
    if not os.access(json_path.parent, os.W_OK):
        raise BenchError(f"cannot write {json_path}; name another file with --json")

    results = report.begin(settings)
    try:
        _measure(settings, results)
    finally:
        if results.sections:
            print(report.markdown(results), end="")
            json_path.write_text(report.as_json(results, settings))
    draw(results)
    return int(any(result.errors for result in results.rows().values()))


def main() -> int:
    arguments = _parser().parse_args()
    exit_on_signals()
    try:
        return _run(arguments)
    except (BenchError, OSError) as error:
        print(f"scripts/bench: {error}", file=sys.stderr)
        return 1
