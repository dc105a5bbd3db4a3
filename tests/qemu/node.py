"""The packaged service in the guest, and its clients outside."""

import concurrent.futures
import contextlib
import random
import time

import redis

ADDRESS, ADDRESS6, PASSWORD = "198.18.1.2", "2001:db8::2", "choose-a-long-secret"
CONF = "/etc/shrike/shrike.conf"
CHECK = f"shrike-server {CONF} --check"


def connect(host=ADDRESS):
    return redis.Redis(host, password=PASSWORD, socket_timeout=60, single_connection_client=True)


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.5)


def configure(guest, device, *lines):
    guest.run(f"cat /usr/share/shrike/shrike.conf - >{CONF}", text="\n".join([
        f"dpdk-device {device}", f"dpdk-address {ADDRESS}/24", f"requirepass {PASSWORD}",
        "lcores 2-3", 'save ""', *lines, ""]))


def stop(guest):
    guest.run("systemctl stop shrike; rm -f /var/lib/shrike/*.rdb")
    assert guest.run("systemctl show --value --property Result shrike") == "success"


@contextlib.contextmanager
def serving(guest, device, *lines):
    """Yields the log of the start."""
    configure(guest, device, *lines)
    try:
        guest.run("systemctl start shrike")
        yield guest.run("journalctl --output cat --boot _SYSTEMD_INVOCATION_ID="
                        "$(systemctl show --value --property InvocationID shrike)")
    finally:
        guest.run("journalctl --unit shrike --output cat --lines 12")
        stop(guest)


def pass_traffic(host=ADDRESS):
    """Writes and reads back values of every awkward size, on 16 connections. Returns INFO."""
    def converse(number):
        randomness = random.Random(number)
        with connect(host) as client:
            for size in (0, 1, 1400 + 4 * number, 2040 + number, 8940 + number, 70_000, 400_000):
                value = randomness.randbytes(size)
                client.set(f"{number}:{size}", value)
                assert client.get(f"{number}:{size}") == value

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(converse, range(16)))
    with connect(host) as client:
        counters = client.info("network")
    faults = {name: count for name, count in counters.items()
              if count and ("_bad_" in name or name.endswith(("_rejected", "_errors")))}
    assert not faults
    return counters
