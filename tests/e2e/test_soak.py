"""A short run of scripts/soak, and the checks in it that a sound node never trips."""

import re
import subprocess

import pytest

from sanitizers import not_sanitized
from servers import BUILD, ROOT
from soaklib import clients
from soaklib.growth import excess

FLAT = {"memory KiB": 9000, "resident KiB": 140_000, "mbufs": 2050, "descriptors": 50}


@not_sanitized("a sanitizer holds freed memory back, so the resident size grows")
def test_a_short_soak_passes(lab):
    run = subprocess.run([ROOT / "scripts/soak", "--build", BUILD, "--duration", "10", "--interval",
                          "2", "--rate", "3000", "--maxmemory", "11mb"],
                         capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert [row.split()[1] for row in run.stdout.splitlines()[1:6]] == [
        "crash", "restart", "planned", "partition", "crash"]
    for what in ("packets dropped", "keys evicted", "snapshots saved"):
        assert int(re.search(rf"(\d+) {what}", run.stdout)[1]) > 0, run.stdout


@pytest.mark.parametrize("name, leak", [("memory KiB", 30), ("resident KiB", 1000), ("mbufs", 4),
                                        ("descriptors", 0.25)])
def test_a_steady_leak_is_growth_and_a_spike_is_not(name, leak):
    [problem] = excess([{**FLAT, name: FLAT[name] + int(leak * minute)} for minute in range(30)])
    assert problem.startswith(f"{name} grew by")
    assert excess([FLAT] * 29 + [{**FLAT, name: 2 * FLAT[name]}]) == []


def test_a_lost_or_torn_write_is_noticed():
    class Acknowledging:
        def pipeline(self, commands):
            return [["0"]]

    ledger = clients.Ledger(None, 0, ["a", "b"], "SETBIT {0} {2} 1")
    for _ in range(9):
        ledger.take_turn(Acknowledging())
    ledger.check(["\xff\x80"] * 2)
    for values, complaint in [(["\xdf\x80"] * 2, r"lost 1 acknowledged writes: \[2\]"),
                              (["\xff"] * 2, r"lost 1 acknowledged writes: \[8\]"),
                              (["\xff\x80", "\xff"], "a and b differ")]:
        with pytest.raises(clients.BenchError, match=complaint):
            ledger.check(values)
