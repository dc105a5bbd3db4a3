"""Figures, their targets, and how Shrike's compare with the better peer's."""

import contextlib
import dataclasses
import statistics
from collections.abc import Iterator

from .clients import Sample
from .settings import SHRIKE, BenchError, Program


@dataclasses.dataclass(frozen=True)
class Target:
    bound: float
    of_ratio: bool = True  # or else of Shrike's own figure


@dataclasses.dataclass
class Result:
    name: str
    unit: str
    target: Target | None = None
    higher_is_better: bool = True
    note: str = ""
    left_out: str = ""  # the reason
    samples: dict[str, list[Sample]] = dataclasses.field(default_factory=dict)
    errors: dict[str, str] = dataclasses.field(default_factory=dict)

    def add(self, program: Program, sample: Sample) -> None:
        self.samples.setdefault(program.name, []).append(sample)

    def fail(self, program: Program, reason: str) -> None:
        self.errors[program.name] = reason
        self.samples.pop(program.name, None)

    def absorb(self, newer: "Result") -> None:
        self.left_out = self.left_out and newer.left_out
        for name, samples in newer.samples.items():
            self.samples[name] = samples
            self.errors.pop(name, None)
        for name, reason in newer.errors.items():
            self.errors[name] = reason
            self.samples.pop(name, None)

    def medians(self) -> dict[str, float]:
        return {name: statistics.median(sample.value for sample in samples)
                for name, samples in self.samples.items()}

    def detail(self, name: str, field: str) -> float:
        return float(statistics.median(getattr(sample, field) for sample in self.samples[name]))

    def client_limited(self, name: str) -> bool:
        samples = self.samples[name]
        return 2 * sum(sample.client_limited for sample in samples) >= len(samples)

    def ratio(self) -> float | None:
        """There is none if any server failed, since that one might have been the better peer."""
        peers = self.medians()
        own = peers.pop(SHRIKE, None)
        if own is None or not peers or self.errors:
            return None
        best = max(peers.values()) if self.higher_is_better else min(peers.values())
        return own / best if best > 0 else None

    def met(self) -> bool | None:
        if not self.target:
            return None
        figure = self.ratio() if self.target.of_ratio else self.medians().get(SHRIKE)
        if figure is None:
            return None
        return figure >= self.target.bound if self.higher_is_better else figure <= self.target.bound


@contextlib.contextmanager
def noting_failure(program: Program, *results: Result) -> Iterator[None]:
    """One server's failure spoils its own figures, and the run goes on."""
    try:
        yield
    except (BenchError, OSError) as error:
        for result in results:
            result.fail(program, str(error))


@dataclasses.dataclass
class Section:
    title: str
    results: list[Result] = dataclasses.field(default_factory=list)
    mean_target: float | None = None

    def ratios(self) -> list[float]:
        return [ratio for result in self.results if (ratio := result.ratio())]

    def mean_ratio(self) -> float | None:
        ratios = self.ratios()
        return statistics.geometric_mean(ratios) if self.mean_target and ratios else None


@dataclasses.dataclass
class Report:
    heading: str = ""
    machine: str = ""  # the servers'
    servers: list[str] = dataclasses.field(default_factory=list)
    local: bool = True  # or else the servers ran on another host
    sections: list[Section] = dataclasses.field(default_factory=list)

    def rows(self) -> dict[str, Result]:
        return {result.name: result for section in self.sections for result in section.results}

    def add(self, new: Section) -> None:
        """Sections of one title are joined. A server's new figures replace its old ones."""
        known = self.rows()
        section = next((each for each in self.sections if each.title == new.title), None)
        if not section and new.results:
            self.sections.append(section := dataclasses.replace(new, results=[]))
        for result in new.results:
            if old := known.get(result.name):
                old.absorb(result)
            elif section:
                section.results.append(result)
