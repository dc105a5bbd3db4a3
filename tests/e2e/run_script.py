"""scripts/run, from a built copy of the project that any user can read."""

import contextlib
import os
import pathlib
import shutil
import subprocess
import tempfile

from servers import ROOT, SERVER
from waiting import PATIENCE_SECONDS, wait_until


@contextlib.contextmanager
def built_copy():
    with tempfile.TemporaryDirectory() as name:
        copy = pathlib.Path(name)
        copy.chmod(0o755)
        for folder in ("scripts", "configs"):
            shutil.copytree(ROOT / folder, copy / folder)
        (copy / "scripts/build").write_text("#!/bin/sh\n")
        (copy / "build/app/server").mkdir(parents=True)
        shutil.copy(SERVER, copy / "build/app/server")
        yield copy


@contextlib.contextmanager
def run_script(*arguments, prefix=()):
    """Gives what it printed, once it is serving."""
    with built_copy() as copy:
        log = copy / "output.log"
        with log.open("w") as output:
            process = subprocess.Popen([*prefix, copy / "scripts/run", *map(str, arguments)],
                                       stdout=output, stderr=output,
                                       env={**os.environ, "SHRIKE_BUILD": "build"})
        try:
            wait_until(lambda: "Ctrl-C" in log.read_text() or process.poll() is not None,
                       "the nodes")
            yield log.read_text()
        finally:
            process.terminate()
            assert process.wait(PATIENCE_SECONDS) == 0, log.read_text()
