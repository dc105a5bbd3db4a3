"""Reads a node's metrics as Prometheus would, and runs Prometheus's tools."""

import http.client
import subprocess

from servers import BUILD, LOOPBACK


def tool(name):
    path = BUILD / "tools/usr/bin" / name
    assert path.exists(), f"no {name}: run scripts/unpack-tools"
    return path


def promtool(*arguments, text=None):
    result = subprocess.run([tool("promtool"), *arguments], input=text, capture_output=True,
                            text=True, timeout=60)
    assert result.returncode == 0, result.stdout + result.stderr


def fetch(port, host=LOOPBACK):
    connection = http.client.HTTPConnection(host, port, timeout=20)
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


def scrape(port, host=LOOPBACK):
    status, text = fetch(port, host)
    assert status == 200, text
    return samples(text)
