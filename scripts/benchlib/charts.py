"""The results as SVG charts. A chart whose rows were not measured is not drawn."""

import pathlib
import re
from collections.abc import Sequence

import matplotlib  # type: ignore
from matplotlib.figure import Figure  # type: ignore

from .results import Report, Result
from .settings import SHRIKE

OWN_COLOUR, PEER_COLOURS = "#c8451b", ("#4f6f91", "#a3b1c0", "#6b8f71", "#bfae8e")
WIDTH_INCHES = 8
# Drawing the same figures again gives the same file.
STYLE = {"svg.hashsalt": "shrike", "svg.fonttype": "none", "font.size": 10,
         "axes.spines.top": False, "axes.spines.right": False}
HEADLINE = {
    "memif/get-depth-1": "GET, depth 1\nDPDK memif",
    "veth/get-depth-16": "GET, depth 16\nDPDK on a veth",
    "loopback/get-depth-64": "GET, depth 64\nkernel sockets",
    "loopback/set-depth-64": "SET, depth 64\nkernel sockets",
    **{f"remote/{command}-depth-{depth}": f"{command.upper()}, depth {depth}"
       for depth in (1, 64) for command in ("get", "set")},
}
LIMITED_NOTE = "* The client may be the limit."
NOTES = {"memif/": "Against memif, the peers are on loopback sockets.",
         "latency/": "Shrike is on DPDK and the peers on sockets, each on a veth."}
RATE_AXIS = "Millions of requests a second"
# File: the rows, the title, the axis, and what divides the figures.
BAR_CHARTS = {
    "throughput": (r"(veth|loopback|memif|remote)/[gs]et-depth-\d+", "GET and SET", RATE_AXIS, 1e6),
    "memtier": (r"memtier/.*depth.*", "GET and SET by memtier_benchmark", RATE_AXIS, 1e6),
    "latency": (r"latency/.*/p99.*", "Latency at half the better peer's greatest rate",
                "Microseconds, on a logarithmic scale; less is better", 1),
    "memory": (r"memory/.*", "Resident memory",
               "Bytes for an element, or a string's overhead; less is better", 1),
}


def _short(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _save(figure: Figure, path: pathlib.Path, report: Report, notes: Sequence[str]) -> None:
    where = f"{report.machine}. " + ("One server core; virtual links." if report.local else "")
    figure.supxlabel(f"{where}\n{' '.join(notes)}".strip(), fontsize=8, color="#555555")
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def _bars(path: pathlib.Path, report: Report, rows: dict[str, Result], title: str, axis: str,
          divisor: float) -> None:
    names = [name for name in report.servers if any(name in row.samples for row in rows.values())]
    figure = Figure((WIDTH_INCHES, 1.5 + len(rows) * (0.17 * len(names) + 0.12)),
                    layout="constrained")
    axes, height, limited = figure.subplots(), 0.84 / len(names), False
    for number, name in enumerate(names):
        found = {at: row for at, row in enumerate(rows.values()) if name in row.samples}
        values, labels = [row.medians()[name] / divisor for row in found.values()], []
        for row, value in zip(found.values(), values):
            marked = row.unit == "ops/s" and row.client_limited(name)
            ratio = row.ratio() if name == SHRIKE else None
            labels.append(_short(value) + " *" * marked + (f"  ({ratio:.2f}x)" if ratio else ""))
            limited |= marked
        bars = axes.barh([at + (number - (len(names) - 1) / 2) * height for at in found], values,
                         height, label=name, log="logarithmic" in axis,
                         color=OWN_COLOUR if name == SHRIKE
                         else PEER_COLOURS[(number - 1) % len(PEER_COLOURS)])
        axes.bar_label(bars, labels, padding=3, fontsize=8)
    axes.set_yticks(range(len(rows)), list(rows))
    axes.set(xlabel=axis, ylim=(len(rows) - 0.5, -0.5), xmargin=0.2)
    axes.autoscale(axis="x")
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=len(names), frameon=False)
    figure.suptitle(title, fontweight="bold")
    notes = [note for start, note in NOTES.items() if report.local
             and any(row.name.startswith(start) for row in rows.values())]
    _save(figure, path, report, [*notes, *[LIMITED_NOTE] * limited])


def _ranking(path: pathlib.Path, report: Report, rows: Sequence[Result]) -> None:
    ranked = sorted(((row.ratio() or 0, row.name, row.client_limited(SHRIKE)) for row in rows))
    figure = Figure((WIDTH_INCHES, 1.3 + 0.15 * len(ranked)), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh([name for _, name, _ in ranked], [ratio for ratio, _, _ in ranked],
                     color=OWN_COLOUR)
    axes.bar_label(bars, [f"{ratio:.2f}x" + " *" * limited for ratio, _, limited in ranked],
                   padding=3, fontsize=7)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.tick_params(axis="y", labelsize=7)
    axes.set(xlabel="Shrike's rate over the better peer's", ylim=(-0.7, len(ranked) - 0.3))
    figure.suptitle("Commands at depth 64", fontweight="bold")
    _save(figure, path, report, [LIMITED_NOTE] * any(row[2] for row in ranked))


def draw_charts(folder: pathlib.Path, report: Report) -> None:
    measured = {name: row for name, row in report.rows().items() if row.samples}
    with matplotlib.rc_context(STYLE):
        if rows := {label: measured[name] for name, label in HEADLINE.items() if name in measured}:
            _bars(folder / "headline.svg", report, rows, "Throughput", RATE_AXIS, 1e6)
        for file, (pattern, title, axis, divisor) in BAR_CHARTS.items():
            if rows := {name: row for name, row in measured.items() if re.fullmatch(pattern, name)}:
                _bars(folder / f"{file}.svg", report, rows, title, axis, divisor)
        if commands := [row for section in report.sections if section.mean_target
                        for row in section.results if row.ratio()]:
            _ranking(folder / "commands.svg", report, commands)
