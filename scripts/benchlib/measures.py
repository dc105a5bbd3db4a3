"""Figures that a function finds, for one program at a time."""

import dataclasses
from collections.abc import Callable, Sequence

from .clients import Sample
from .report import show_progress
from .results import Result, Section, Target, noting_failure
from .settings import Program, Settings


@dataclasses.dataclass(frozen=True)
class Figure:
    name: str
    unit: str
    target: Target | None = None
    higher_is_better: bool = False


@dataclasses.dataclass(frozen=True)
class Measure:
    find: Callable[[Program, Settings], Sequence[float | Sample]]  # a value for each figure
    figures: Sequence[Figure]
    obstacle: Callable[[Settings], str] = lambda _: ""  # a reason to leave it out
    shrike_only: bool = False
    each_round: bool = False  # or else once


@dataclasses.dataclass(frozen=True)
class Suite:
    title: str
    measures: Sequence[Measure]

    def row_names(self) -> list[str]:
        return [figure.name for measure in self.measures for figure in measure.figures]


def _run_measure(measure: Measure, settings: Settings) -> list[Result]:
    reason = measure.obstacle(settings)
    results = [Result(figure.name, figure.unit, figure.target, figure.higher_is_better,
                      left_out=reason) for figure in measure.figures]
    programs = [each for each in settings.programs if each.is_shrike or not measure.shrike_only]
    if reason or not programs:
        return results if programs else []
    for program in programs * (settings.rounds if measure.each_round else 1):
        if program.name not in results[0].errors:
            with noting_failure(program, *results):
                for result, value in zip(results, measure.find(program, settings), strict=True):
                    result.add(program, value if isinstance(value, Sample) else Sample(value))
    for result in results:
        show_progress(result)
    return results


def run_suite(suite: Suite, settings: Settings) -> Section:
    return Section(suite.title, [result for measure in suite.measures
                                 if any(settings.selects(each.name) for each in measure.figures)
                                 for result in _run_measure(measure, settings)])
