#!/usr/bin/python3
"""Takes each safeguard out of a copy of lib/failover, and expects the simulation to notice.

Run it after a build. Arguments choose safeguards by a part of their names.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
SEEDS = 100_000

# Name, file, the text to find, and what replaces it.
SAFEGUARDS = [
    ("gate", "primary.c", "MIN(confirmed, follower->applied)", "UINT64_MAX"),
    ("lease", "primary.c", "MIN(lease_until_ms, follower->lease_until_ms)", "UINT64_MAX"),
    ("lease counts from the send", "primary.c", "follower->probe_sent_ms + ticket->lease_ms",
     "now_ms + ticket->lease_ms"),
    ("outwaiting", "candidate.c", "now_ms >= member->promised_until_ms", "true"),
    ("allowance for drift", "replica.c", "lease_ms / DRIFT_DIVISOR", "0"),
    ("awaited until removal is stored", "proposal.c",
     "roster_has(&member->stored.members, id) ||", ""),
    ("awaited while proposed", "proposal.c", "|| roster_has(&member->newest.members, id)", ""),
    ("catching up before joining", "proposal.c",
     "follower->applied >= follower->join_position", "true"),
    ("majority of data nodes", "proposal.c", "next->members.count <= record_floor(next)", "false"),
    ("majority of voters", "reports.c", "> voters->count / 2", "> 0"),
    ("blank voters are new", "reports.c", "popcount(by_id) >", "popcount(by_seat) >"),
    ("one vote in an epoch", "voter.c", "ballot.epoch <= voter->state.vote.epoch",
     "ballot.epoch < voter->state.vote.epoch || !ballot.epoch"),
    ("older epochs are refused", "voter.c", "record->stamp.epoch < voter->state.vote.epoch",
     "false"),
    ("records are synced first", "voter.c", "stamp_equal(voter->stored.stamp,",
     "stamp_equal(voter->accepted.stamp,"),
    ("votes are synced first", "voter.c", ".vote = voter->stored.vote",
     ".vote = voter->state.vote"),
    ("only members stand", "candidate.c",
     "roster_has(&member->newest.members, member->self.id)", "member"),
    ("record before serving", "candidate.c", "reports_have_stored(member, now_ms)", "true"),
    ("no following an older epoch", "replica.c", "member->link_epoch == member->epoch", "true"),
    ("new id after discarding", "replica.c", "member_take_new_id(member);", ""),
    ("no standing while loading", "member_state.h", "!member->is_discarding &&", ""),
    ("unreachable is not lost", "nominate.c",
     "!peer_is_fresh(peer, now_ms) || peer->status.id ==",
     "peer_is_fresh(peer, now_ms) && peer->status.id =="),
    ("nothing is served while forming", "primary.c", "record_is_forming(&member->stored)", "false"),
    ("outbid primary stands", "primary.c", "summary->highest_epoch > member->epoch", "false"),
]


def simulate_without(file: str, text: str, replacement: str) -> str:
    """The simulation's first line, which names a seed if one has failed."""
    with tempfile.TemporaryDirectory() as folder:
        library = Path(shutil.copytree(ROOT / "lib/failover", Path(folder, "failover")))
        source = (library / file).read_text()
        if source.count(text) != 1:
            sys.exit(f"{file} does not have exactly one '{text}'")
        (library / file).write_text(source.replace(text, replacement))
        program = Path(folder, "simulation")
        subprocess.run(
            ["cc", "-O1", "-w", "-D_GNU_SOURCE", f"-I{folder}", f"-I{ROOT}/lib",
             f"-I{ROOT}/tests/unit", *library.glob("*.c"), *Path(__file__).parent.glob("*.c"),
             ROOT / "build/lib/base/libbase.a", "-ljemalloc", "-lnuma", "-lcmocka", "-lm",
             "-o", program], check=True)
        run = subprocess.run([program, "0", str(SEEDS)], capture_output=True, text=True)
        return (run.stdout or run.stderr).partition("\n")[0]


def main() -> int:
    missed = 0
    for name, file, text, replacement in SAFEGUARDS:
        if sys.argv[1:] and not any(word in name for word in sys.argv[1:]):
            continue
        outcome = simulate_without(file, text, replacement)
        missed += not outcome.startswith("seed ")
        print(f"{name:34} {outcome if outcome.startswith('seed ') else 'NOT NOTICED'}", flush=True)
    return missed > 0


if __name__ == "__main__":
    sys.exit(main())
