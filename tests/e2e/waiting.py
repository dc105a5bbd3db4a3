"""Tests must hold though any process may stall for STALL_MS at any point."""

import time

STALL_MS = 2000
# Only a test that is about to fail waits this long.
PATIENCE_SECONDS = 60


def wait_until(condition, what="the condition", timeout=PATIENCE_SECONDS):
    """Polls until condition() is true, and returns its value."""
    deadline = time.monotonic() + timeout
    pause = 0.001
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.05)
    return result
