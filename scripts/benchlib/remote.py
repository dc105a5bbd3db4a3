"""A server on another host, under a shell that signals it for us and ends it when we go away."""

import contextlib
import shlex
import subprocess
from collections.abc import Iterator, Sequence
from typing import IO

from .settings import BenchError, Remote, cpu_list

# One line, since the shell reads it from the input that later carries the signals. The server
# replaces the shell, and so has its process ID.
SCRIPT = ('folder=$(mktemp -d) && cd "$folder" || exit; exec 3<&0; '
          '(trap "" HUP PIPE; echo started; '
          'while read -r number <&3 && kill -"$number" $$ 2>/dev/null; do echo sent; done; '
          '[ -n "$number" ] || kill -9 $$; rm -rf "$folder") 2>/dev/null & '
          'exec {command} </dev/null >&2 3<&-\n')
END_PATIENCE_SECONDS = 10


def _tell(shell: subprocess.Popen[str], line: str, answer: str) -> bool:
    assert shell.stdin and shell.stdout
    with contextlib.suppress(BrokenPipeError):
        print(line, end="", file=shell.stdin, flush=True)
        return f"{answer}\n" in iter(shell.stdout.readline, "")
    return False


def send_signal(shell: subprocess.Popen[str], number: int) -> None:
    """If the server has ended, then on return so has `shell`."""
    if not _tell(shell, f"{int(number)}\n", "sent"):
        shell.wait()


@contextlib.contextmanager
def running(remote: Remote, command: Sequence[object],
            output: IO[str]) -> Iterator[subprocess.Popen[str]]:
    words = ["taskset", "--cpu-list", cpu_list(remote.cpus), *map(str, command)]
    shell = subprocess.Popen([*remote.prefix, "sh"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                             stderr=output, text=True, errors="replace", start_new_session=True)
    try:
        if not _tell(shell, SCRIPT.format(command=shlex.join(words)), "started"):
            raise BenchError(f"{shlex.join(remote.prefix)} started no shell; it must need no "
                             "password")
        yield shell
    finally:
        with contextlib.suppress(subprocess.TimeoutExpired):
            shell.communicate(timeout=END_PATIENCE_SECONDS)
        shell.kill()
        shell.wait()
