"""The results as Markdown and as JSON."""

import dataclasses
import json
import math
import pathlib
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from .clients import Sample
from .results import Report, Result, Section, Target
from .settings import SHRIKE, BenchError, Settings, cpu_list, describe_machine

LIMITED_MARK = "*"
VERDICTS = {True: "met", False: "**missed**", None: ""}


def _figure(result: Result, name: str) -> str:
    if name in result.errors:
        return "failed"
    if name not in result.samples:
        return ""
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


def _costs(result: Result, name: str) -> tuple[str, str]:
    """The server's CPU time for an operation, and the client's busy share."""
    if name not in result.samples or not result.detail(name, "operations"):
        return "-", "-"
    cpu_ns = result.detail(name, "server_cpu_ns")
    return f"{cpu_ns:.0f}" if cpu_ns else "-", f"{100 * result.detail(name, 'busy_share'):.0f}"


def _verdict(result: Result) -> str:
    limited = result.met() is False and result.client_limited(SHRIKE)
    return VERDICTS[result.met()] + (", client-limited" if limited else "")


def show_progress(result: Result) -> None:
    figures = [f"{name} {_figure(result, name)}"
               + (" ({} ns, client {}%)".format(*_costs(result, name))
                  if result.detail(name, "operations") else "") for name in result.samples]
    figures += [f"{name} failed: {error}" for name, error in result.errors.items()]
    print(f"{result.name}: {', '.join(figures)} {_ratio(result.ratio())}".rstrip(), file=sys.stderr)


def _line(*cells: str) -> str:
    return "| " + " | ".join(cells) + " |"


def _table(section: Section, names: Sequence[str]) -> Iterator[str]:
    measured = [result for result in section.results if not result.left_out]
    if not measured:
        return
    has_costs = any(samples[0].operations for result in measured
                    for samples in result.samples.values())
    extra = ["Server CPU, ns", "Client busy, %"] if has_costs else []
    if all(result.unit == "ops/s" for result in measured):
        measured.sort(key=lambda result: result.ratio() or math.inf)
    yield _line("Row", *names, "Ratio", "Target", "", *extra)
    yield _line("---", *["---:"] * (len(names) + 1), "---", "---", *["---:"] * len(extra))
    for result in measured:
        costs = [" / ".join(column) for column in zip(*(_costs(result, name) for name in names))]
        yield _line(result.name, *(_figure(result, name) for name in names), _ratio(result.ratio()),
                    _target(result), _verdict(result), *costs[:len(extra)])
    if (mean := section.mean_ratio()) and section.mean_target:
        whole = len(section.ratios()) == len(measured)
        yield _line(f"geometric mean of {len(section.ratios())} rows", *[""] * len(names),
                    _ratio(mean), f"at least {section.mean_target:g}x",
                    VERDICTS[mean >= section.mean_target if whole else None], *[""] * len(extra))
    yield ""


def _notes(section: Section) -> Iterator[str]:
    for result in section.results:
        if result.left_out:
            yield f"- {result.name} is left out: {result.left_out}."
        elif result.note:
            yield f"- {result.name}: {result.note}."
        for name, error in result.errors.items():
            yield f"- {result.name} failed on {name}: {error}"


def begin(settings: Settings) -> Report:
    machine = describe_machine(settings.remote.prefix if settings.remote else ())
    client = f" of another host ({describe_machine()})" if settings.remote else ""
    heading = (f"{machine}. Servers on CPU {cpu_list(settings.server_cpus)}, the client on CPU "
               f"{cpu_list(settings.client_cpus)}{client}; --keys {settings.keys} "
               f"--rounds {settings.rounds} --duration {settings.seconds:g}.")
    return Report(heading, machine, [program.name for program in settings.programs],
                  local=not settings.remote)


def markdown(report: Report) -> str:
    lines = [report.heading,
             "Rates are medians, ranked from the worst ratio. A ratio is Shrike's figure over the "
             "better peer's.",
             f"A {LIMITED_MARK} marks a rate at which the client was almost never idle, and so may "
             "have been the limit.", ""]
    for section in report.sections:
        notes = list(_notes(section))
        names = [name for name in report.servers if any(
            name in result.samples or name in result.errors for result in section.results)]
        lines += [f"### {section.title}", "", *_table(section, names), *notes,
                  *([""] if notes else [])]
    return "\n".join(lines)


def as_json(report: Report, settings: Settings) -> str:
    return json.dumps({
        "heading": report.heading,
        "machine": report.machine,
        "local": report.local,
        "servers": report.servers,
        "keys": settings.keys,
        "rounds": settings.rounds,
        "seconds": settings.seconds,
        "sections": [{
            "title": section.title,
            "mean_target": section.mean_target,
            "geometric_mean": section.mean_ratio(),
            "rows": [{**dataclasses.asdict(result), "medians": result.medians(),
                      "ratio": result.ratio(), "met": result.met()} for result in section.results],
        } for section in report.sections],
    }, indent=1) + "\n"


def _read_result(row: dict[str, Any]) -> Result:
    result = Result(**{field.name: row[field.name] for field in dataclasses.fields(Result)})
    result.target = Target(**row["target"]) if row["target"] else None
    result.samples = {name: [Sample(**sample) for sample in samples]
                      for name, samples in row["samples"].items()}
    return result


def read_json(paths: Sequence[pathlib.Path]) -> Report:
    report, headings = Report(), []
    for path in paths:
        try:
            saved = json.loads(path.read_bytes())
            headings.append(saved.get("heading") or f"{saved['machine']}.")
            report.machine, report.local = saved["machine"], saved.get("local", True)
            report.servers += [name for name in saved["servers"] if name not in report.servers]
            for section in saved["sections"]:
                report.add(Section(section["title"], list(map(_read_result, section["rows"])),
                                   section.get("mean_target")))
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise BenchError(f"{path} is not a result of scripts/bench: {error!r}") from error
    report.heading = "\n".join(dict.fromkeys(headings))
    return report
