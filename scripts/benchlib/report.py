"""The results as Markdown and as JSON."""

import dataclasses
import json
import os
import pathlib
import re
import sys
from collections.abc import Iterator, Sequence

from .results import Result, Section
from .settings import Settings

LIMITED_MARK = "*"
VERDICTS = {True: "met", False: "**missed**", None: ""}


def _figure(result: Result, name: str) -> str:
    if name in result.errors:
        return "failed"
    value = result.medians()[name]
    if result.unit != "ops/s":
        return f"{value:.{0 if value >= 100 else 2}f} {result.unit}"
    text = f"{value / 1e6:.2f} M/s" if value >= 1e6 else f"{value / 1e3:.1f} k/s"
    return f"{text} {LIMITED_MARK}" if result.client_limited(name) else text


def _ratio(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.2f}x"


def _target(result: Result) -> str:
    if not result.target:
        return ""
    unit = "x" if result.target.of_ratio else f" {result.unit}"
    return f"{'at least' if result.higher_is_better else 'at most'} {result.target.bound:g}{unit}"


def show_progress(result: Result) -> None:
    figures = [f"{name} {_figure(result, name)}" for name in result.samples]
    figures += [f"{name} failed: {error}" for name, error in result.errors.items()]
    print(f"{result.name}: {', '.join(figures)} {_ratio(result.ratio())}".rstrip(), file=sys.stderr)


def _line(*cells: str) -> str:
    return "| " + " | ".join(cells) + " |"


def _table(section: Section, names: Sequence[str]) -> Iterator[str]:
    measured = [result for result in section.results if not result.left_out]
    if not measured:
        return
    yield _line("Row", *names, "Ratio", "Target", "")
    yield _line("---", *["---:"] * (len(names) + 1), "---", "---")
    for result in measured:
        yield _line(result.name, *(_figure(result, name) for name in names), _ratio(result.ratio()),
                    _target(result), VERDICTS[result.met()])
    if (mean := section.mean_ratio()) and section.mean_target:
        whole = len(section.ratios()) == len(measured)
        yield _line(f"geometric mean of {len(section.ratios())} rows", *[""] * len(names),
                    _ratio(mean), f"at least {section.mean_target:g}x",
                    VERDICTS[mean >= section.mean_target if whole else None])
    yield ""


def _notes(section: Section) -> Iterator[str]:
    for result in section.results:
        if result.left_out:
            yield f"- {result.name} is left out: {result.left_out}."
        elif result.note:
            yield f"- {result.name}: {result.note}."
        for name, error in result.errors.items():
            yield f"- {result.name} failed on {name}: {error}"


def _machine() -> str:
    model = re.search(r"model name\s*: (.*)", pathlib.Path("/proc/cpuinfo").read_text())
    return f"{model[1] if model else os.uname().machine}, Linux {os.uname().release}"


def markdown(sections: Sequence[Section], settings: Settings) -> str:
    lines = [f"{_machine()}. Servers on CPU {settings.server_cpu}, the client on CPU "
             f"{settings.client_cpu}; --keys {settings.keys} --rounds {settings.rounds} "
             f"--duration {settings.seconds:g}.",
             "Rates are medians. A ratio is Shrike's figure over the better peer's.",
             f"A {LIMITED_MARK} marks a rate at which the client was almost never idle, and so may "
             "have been the limit.", ""]
    for section in sections:
        notes = list(_notes(section))
        lines += [f"### {section.title}", "",
                  *_table(section, [program.name for program in settings.programs]),
                  *notes, *([""] if notes else [])]
    return "\n".join(lines)


def as_json(sections: Sequence[Section], settings: Settings) -> str:
    return json.dumps({
        "machine": _machine(),
        "servers": [program.name for program in settings.programs],
        "keys": settings.keys,
        "rounds": settings.rounds,
        "seconds": settings.seconds,
        "sections": [{
            "title": section.title,
            "geometric_mean": section.mean_ratio(),
            "rows": [{**dataclasses.asdict(result), "medians": result.medians(),
                      "ratio": result.ratio(), "met": result.met()} for result in section.results],
        } for section in sections],
    }, indent=1) + "\n"
