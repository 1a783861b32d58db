"""Collects samples, and chooses those that were taken in one state of the machine."""

import re
import statistics
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from libraries import Library

ALIKE = 1.5  # cache-line latencies within this factor count as one state of the machine
ENOUGH_SAMPLES = 3


class Trial(NamedTuple):
    case: str
    size: int

    def is_floor(self) -> bool:
        return self.case.startswith("floor-")


@dataclass(frozen=True)
class Sample:
    ns: float
    line_before: float  # 0 in a job of more than two ranks
    line_after: float

    def is_at(self, line: float) -> bool:
        probes = (self.line_before, self.line_after)
        return all(not ns or 1 / ALIKE <= ns / line <= ALIKE for ns in probes)


class Results:
    """The samples of one transport, by library and trial."""

    def __init__(self, transport: str, ranks: int, chosen_line: float | None) -> None:
        self.transport = transport
        self.ranks = ranks
        self.chosen_line = chosen_line
        self.samples: dict[tuple[str, Trial], list[Sample]] = defaultdict(list)
        self.failures: dict[str, str] = {}
        self.given_up: set[str] = set()

    def take(self, library: Library, trials: list[Trial]) -> None:
        """The program asks for MPI_THREAD_MULTIPLE only if its first case needs that."""
        self.take_in_one_job(library, [trial for trial in trials if trial.case != "threads"])
        self.take_in_one_job(library, [trial for trial in trials if trial.case == "threads"])

    def take_in_one_job(self, library: Library, trials: list[Trial]) -> None:
        """A crash costs one trial. A library that does not even start is given up."""
        while trials and library.name not in self.given_up:
            words = [f"{case}:{size}" for case, size in trials]
            status, output = library.launch(self.transport, self.ranks, words)
            finished = self.read(library, output)
            if not status:
                return
            self.failures[library.name] = output[-2000:]
            if not re.search("^version ", output, re.MULTILINE):
                self.given_up.add(library.name)
            trials = [trial for trial in trials if trial not in finished][1:]

    def read(self, library: Library, output: str) -> set[Trial]:
        finished = set()
        for word, _, rest in (row.partition(" ") for row in output.splitlines()):
            if word == "version":
                library.version = " ".join(rest.split())
            elif re.fullmatch(r"\d+( [\d.]+){4}", rest):
                size, ns, before, after, loopback_bytes = map(float, rest.split())
                trial = Trial(word, int(size))
                finished.add(trial)
                if self.transport != "tcp" or loopback_bytes >= 0.9 * size or trial.is_floor():
                    self.samples[library.name, trial].append(Sample(ns, before, after))
        return finished

    def line(self) -> float:
        """The cache-line latency at which the most figures have enough samples, or 0."""
        groups = self.samples.values()
        seen = [sample.line_before for group in groups for sample in group]

        def coverage(line: float) -> tuple[int, int]:
            counts = [sum(sample.is_at(line) for sample in group) for group in groups]
            return sum(min(count, ENOUGH_SAMPLES) for count in counts), sum(counts)

        lines = {float(f"{ns:.2g}") for ns in seen} or {0.0}
        return self.chosen_line or max(lines, key=coverage)

    def comparable_times(self) -> dict[tuple[str, Trial], list[float]]:
        line = self.line()
        return {
            key: [sample.ns for sample in group if sample.is_at(line)]
            for key, group in self.samples.items()
        }

    def medians(self) -> dict[tuple[str, Trial], float]:
        return {key: statistics.median(ns) for key, ns in self.comparable_times().items() if ns}

    def scarce_trials(self, library: Library) -> list[Trial]:
        return [
            trial
            for (name, trial), ns in self.comparable_times().items()
            if name == library.name and len(ns) < ENOUGH_SAMPLES
        ]
