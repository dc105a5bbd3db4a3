#!/usr/bin/python3
"""Takes each safeguard out of a copy of its source, and expects a simulation to notice.

Run it after a build. Arguments choose safeguards by a part of their names.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"

# Name, file, the text to find, and what replaces it.
OF_GROUPS = [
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

OF_CLUSTERS = [
    ("no stock election", "guard.c", ".may_stand = may_stand,\n\t\t.may_vote = benches_may_vote,",
     ""),
    ("following the record", "standing.c", "!standing_hears_voters(guard))\n\t\treturn NULL",
     "true)\n\t\treturn NULL"),
    ("inheriting the ledger", "deals.c", "guard->outlook.is_heir", "false"),
    ("asking a claimant", "guard.c", ".yields = claims_yield,", ""),
    ("a source's claim is weak", "claims.c", "!slot_map_has(statement->migrating, slot)", "true"),
    ("statements are gated", "claims.c", "outlook->confirmed < asker->owed_position", "false"),
    ("keys in doubt", "ledger.c", "deal->flags & DEAL_MIGRATING &&", "false &&"),
    ("old copies stay out", "ledger.c", "ledger_doubts(ledger, context, slot, key, is_present)",
     "false"),
    ("arrivals are not in doubt", "ledger.c", "ledger_resolve(ledger, context, slot, key, false);",
     ""),
    ("fence on old MIGRATEs", "ledger.c", "opened < ledger->fences[slot].since", "false"),
    ("fence at promotion", "ledger.c", "opened < ledger->promoted", "false"),
    ("unsettled slots", "deals.c", "is_owned ? DEAL_UNSETTLED : returning", "returning"),
    ("no ASKING once a key has left", "ledger.c", "deal->flags | DEAL_RETURNING", "deal->flags"),
    ("no ASKING once the owner asks", "deals.c", "flags | DEAL_RETURNING,", "flags,"),
    ("keys stay with a primary", "guard.c", ".may_follow = claims_may_follow,", ""),
]

# The simulation, the folder under lib, how many seeds to try, and the safeguards.
SUITES = [
    ("test_failover", "failover", 100_000, OF_GROUPS),
    ("test_lossless", "cluster/lossless", 10_000, OF_CLUSTERS),
]


def build_without(test: str, library: Path, file: str, text: str, replacement: str) -> Path:
    """Changes a copy of the library. What that leaves alone comes from the build's archives."""
    source = (library / file).read_text()
    if source.count(text) != 1:
        sys.exit(f"{file} does not have exactly one '{text}'")
    (library / file).write_text(source.replace(text, replacement))
    program = library / "simulation"
    subprocess.run(
        ["cc", "-O1", "-w", "-D_GNU_SOURCE", f"-I{library.parent}", f"-I{ROOT}/lib",
         *library.glob(file if file.endswith(".c") else "*.c"),
         *(BUILD / "tests" / f"{test}.p").glob("*.o"),
         "-Wl,--start-group", *BUILD.glob("lib/*/lib*.a"), "-Wl,--end-group",
         "-ljemalloc", "-lnuma", "-lcmocka", "-lmd", "-lm", "-o", program], check=True)
    return program


def passes(test: str, seed: str) -> bool:
    return subprocess.run([BUILD / "tests" / test, seed, "1"], capture_output=True).returncode == 0


def fault_found(program: Path, seeds: int) -> str:
    """The first of its tests that fails, or else the first seed; empty if none does."""
    for command in (str(program),), (str(program), "0", str(seeds)):
        run = subprocess.run(command, capture_output=True, text=True)
        found = re.search(r"^seed .*|(?<=FAILED  ] )[a-z].*", run.stdout, re.MULTILINE)
        if found:
            return found[0]
    return ""


def main() -> int:
    missed = 0
    for test, library, seeds, safeguards in SUITES:
        for name, file, text, replacement in safeguards:
            if sys.argv[1:] and not any(word in name for word in sys.argv[1:]):
                continue
            with tempfile.TemporaryDirectory() as folder:
                copy = shutil.copytree(ROOT / "lib" / library, Path(folder, library))
                fault = fault_found(build_without(test, copy, file, text, replacement), seeds)
            if fault.startswith("seed ") and not passes(test, fault.split()[1].rstrip(":")):
                sys.exit(f"{test} fails with every safeguard in place: {fault}")
            missed += not fault
            print(f"{name:34} {fault or 'NOT NOTICED'}", flush=True)
    return missed > 0


if __name__ == "__main__":
    sys.exit(main())
