"""What one run of scripts/bench has been asked to do, and with which programs."""

import dataclasses
import pathlib
import re
import shlex
import subprocess
from collections.abc import Sequence

ROOT = pathlib.Path(__file__).resolve().parents[2]
SHRIKE = "Shrike"


class BenchError(Exception):
    """A failure whose text is meant for the user."""


@dataclasses.dataclass(frozen=True)
class Program:
    name: str
    path: pathlib.Path

    @property
    def is_shrike(self) -> bool:
        return self.name == SHRIKE


@dataclasses.dataclass(frozen=True)
class Remote:
    """The host that runs the servers, in the two-host mode."""

    prefix: Sequence[str]  # runs a command there
    address: str
    shrike_address: str
    cpus: Sequence[int]
    shrike_flags: Sequence[str]
    client_flags: Sequence[str]


@dataclasses.dataclass(frozen=True, eq=False)
class Settings:
    programs: Sequence[Program]
    client: pathlib.Path
    patterns: Sequence[re.Pattern[str]]
    seconds: float
    rounds: int
    keys: int
    server_cpu: int
    client_cpus: Sequence[int]
    first_port: int
    remote: Remote | None = None

    @property
    def client_cpu(self) -> int:
        return self.client_cpus[0]

    @property
    def server_cpus(self) -> Sequence[int]:
        return self.remote.cpus if self.remote else [self.server_cpu]

    def selects(self, row_name: str) -> bool:
        return not self.patterns or any(pattern.search(row_name) for pattern in self.patterns)


def cpu_list(cpus: Sequence[int]) -> str:
    return ",".join(map(str, cpus))


def _ask_shell(prefix: Sequence[str], script: str) -> str:
    """On standard input, a script means the same under ssh as under any other prefix."""
    try:
        done = subprocess.run([*prefix, "sh"], input=script, capture_output=True, text=True,
                              errors="replace", timeout=60)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise BenchError(f"cannot run {shlex.join([*prefix, 'sh'])}: {error}") from error
    if done.returncode:
        raise BenchError(f"`{script}` failed: {done.stderr.strip()}")
    return done.stdout.strip()


def describe_machine(prefix: Sequence[str] = ()) -> str:
    return _ask_shell(prefix, "echo $(sed -n '/^model name/{s/.*: //p;q}' /proc/cpuinfo), "
                              "$(uname -sr)")


def locate(path: str, prefix: Sequence[str] = ()) -> pathlib.Path:
    word = shlex.quote(path)
    return pathlib.Path(_ask_shell(prefix, f'realpath -es "$(command -v {word} || echo {word})"'))


def identify(path: str, prefix: Sequence[str] = ()) -> Program:
    """Goes by the banner, since Valkey's package has a redis-server too."""
    located = locate(path, prefix)
    banner = _ask_shell(prefix, f"{shlex.quote(str(located))} --version")
    match = re.match(r"(\w+) server v=(\S+)", banner)
    if not match:
        raise BenchError(f"{path} --version names neither a Valkey nor a Redis server")
    return Program(f"{match[1]} {match[2]}", located)


def find_peers(named: Sequence[str], prefix: Sequence[str] = ()) -> list[Program]:
    """The named programs, or else every server on the path; each version once."""
    search = ("IFS=:; for name in valkey-server redis-server; do for folder in $PATH; do "
              '[ ! -x "$folder/$name" ] || echo "$folder/$name"; done; done')
    paths = named or _ask_shell(prefix, search).splitlines()
    peers: dict[str, Program] = {}
    for peer in (identify(path, prefix) for path in paths):
        peers.setdefault(peer.name, peer)
    return list(peers.values())
