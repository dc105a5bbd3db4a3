"""Child processes that stay on their CPU and do not outlive the run."""

import contextlib
import signal
import subprocess
from collections.abc import Iterator, Sequence
from typing import IO

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def exit_on_signals() -> None:
    """Unwinds on the first signal, and lets no later one cut the cleaning up short."""
    def stop(number: int, _frame: object) -> None:
        for each in STOP_SIGNALS:
            signal.signal(each, signal.SIG_IGN)
        raise SystemExit(128 + number)

    for each in STOP_SIGNALS:
        signal.signal(each, stop)


@contextlib.contextmanager
def running(command: Sequence[object], cpu: int | str, namespace: str, output: IO[str] | int,
            folder: str | None = None) -> Iterator[subprocess.Popen[str]]:
    """Each wrapper replaces itself with the next, so the process is the command's own."""
    wrappers = ["ip", "netns", "exec", namespace] if namespace else []
    wrappers += ["setpriv", "--pdeathsig", "KILL", "taskset", "--cpu-list", str(cpu)]
    with subprocess.Popen([*wrappers, *map(str, command)], stdin=subprocess.DEVNULL, stdout=output,
                          stderr=output, cwd=folder, text=True, errors="replace",
                          process_group=0) as process:
        try:
            yield process
        finally:
            process.kill()
            process.wait()


def last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]
