"""Reads a node's metrics as Prometheus would, and runs Prometheus's tools."""

import http.client
import subprocess

from servers import BUILD, LOOPBACK
from waiting import PATIENCE_SECONDS, wait_until


def tool(name):
    path = BUILD / "tools/usr/bin" / name
    assert path.exists(), f"no {name}: run scripts/unpack-tools"
    return path


def promtool(*arguments, text=None):
    result = subprocess.run([tool("promtool"), *arguments], input=text, capture_output=True,
                            text=True, timeout=60)
    assert result.returncode == 0, result.stdout + result.stderr


def fetch(port, host=LOOPBACK):
    connection = http.client.HTTPConnection(host, port, timeout=PATIENCE_SECONDS)
    try:
        connection.request("GET", "/metrics")
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


def samples(text):
    """Values by series, such as `shrike_role{role="master"}`."""
    pairs = [line.rsplit(" ", 1) for line in text.split("\n") if line and line[0] != "#"]
    assert len(dict(pairs)) == len(pairs), "a series is repeated"
    return {series: float(value) for series, value in pairs}


def whole_page(port, host=LOOPBACK):
    """One from which no part is left out for having been slow to report."""
    def attempt():
        status, text = fetch(port, host)
        assert status == 200, text
        return all(value for series, value in samples(text).items()
                   if series.startswith("shrike_responsive")) and text

    return wait_until(attempt, "every part to report")


def scrape(port, host=LOOPBACK):
    return samples(whole_page(port, host))
