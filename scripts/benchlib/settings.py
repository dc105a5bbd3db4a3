"""What one run of scripts/bench has been asked to do, and with which programs."""

import dataclasses
import pathlib
import re
import shutil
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
class Settings:
    programs: Sequence[Program]
    client: pathlib.Path
    patterns: Sequence[re.Pattern[str]]
    seconds: float
    rounds: int
    keys: int
    server_cpu: int
    client_cpu: int
    first_port: int

    def selects(self, row_name: str) -> bool:
        return not self.patterns or any(pattern.search(row_name) for pattern in self.patterns)


def identify(path: str) -> Program:
    """Goes by the banner, since Valkey's package has a redis-server too."""
    try:
        banner = subprocess.run([path, "--version"], capture_output=True, text=True,
                                errors="replace", timeout=10).stdout
    except (OSError, subprocess.TimeoutExpired) as error:
        raise BenchError(f"cannot run the peer {path}: {error}") from error
    match = re.match(r"(\w+) server v=(\S+)", banner)
    if not match:
        raise BenchError(f"{path} --version names neither a Valkey nor a Redis server")
    return Program(f"{match[1]} {match[2]}", pathlib.Path(shutil.which(path) or path).absolute())


def find_peers(named: Sequence[str], search_path: Sequence[str]) -> list[Program]:
    """The named programs, or else every server on the path; each version once."""
    paths = named or [path for name in ("valkey-server", "redis-server") for folder in search_path
                      if (path := shutil.which(name, path=folder))]
    peers: dict[str, Program] = {}
    for peer in map(identify, paths):
        peers.setdefault(peer.name, peer)
    return list(peers.values())
