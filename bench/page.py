"""Writes results as a Markdown page, with plots of the two basic cases."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from libraries import Library
from plots import plot, size_label
from results import Results, Trial

TRANSPORTS = {"node": "on a node", "tcp": "over TCP on loopback"}


@dataclass(frozen=True)
class Figure:
    title: str
    case: str
    of: Callable[[int, float], float] = lambda _, ns: ns / 1e3  # from the size and the nanoseconds
    plot: str = ""


PLOTTED = [
    Figure("Latency {}, µs (lower is better)", "pingpong", plot="latency"),
    Figure("Bandwidth {}, GB/s (higher is better)", "stream", lambda b, ns: b / ns, "bandwidth"),
    Figure(
        "Message rate {}, millions/s (higher is better)", "stream", lambda _, t: 1e3 / t, "rate"
    ),
]


def figures_of(case: str) -> list[Figure]:
    plotted = [figure for figure in PLOTTED if figure.case == case]
    return plotted or [Figure(f"{case} {{}}, µs (lower is better)", case)]


def as_markdown(text: str) -> str:
    return re.sub(r"[\\`*_<>\[\]|&]", r"\\\g<0>", text)


def table_row(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


def ratio_cell(ours: float | None, peers: list[float]) -> str:
    if not ours or not peers:
        return "-"
    ratio = round(min(peers) / ours, 2)
    return f"**{ratio:.2f}**" if ratio < 1 else f"{ratio:.2f}"


def describe(
    results: Results, names: list[str], cases: list[str], sizes: list[int], folder: Path
) -> list[str]:
    """Writes the transport's plots, and returns its part of the page."""
    medians = results.medians()
    where = TRANSPORTS[results.transport]
    page = ["", f"## {results.ranks} ranks {where}"]
    if results.ranks == 2:
        page += ["", f"Samples at a cache-line latency near {results.line():.0f} ns."]
    for name in results.failures:
        page += ["", f"{as_markdown(name)} failed at least once, so figures may be missing."]
    for figure in (figure for case in cases for figure in figures_of(case)):
        title, file = figure.title.format(where), f"{results.transport}-{figure.plot}.svg"
        page += ["", f"### {title}", "", *([f"![{title}]({file})", ""] if figure.plot else [])]
        page += [table_row(["Size", *map(as_markdown, names), "Ratio"])]
        page += ["|---" + "|---:" * (len(names) + 1) + "|"]
        lines: dict[str, dict[int, float]] = {name: {} for name in names}
        for size in sizes:
            times = [medians.get((name, Trial(figure.case, size))) for name in names]
            for name, ns in zip(names, times, strict=True):
                lines[name] |= {size: float(f"{figure.of(size, ns):.3g}")} if ns else {}
            cells = [f"{line[size]:g}" if size in line else "-" for line in lines.values()]
            ratio = ratio_cell(times[0], [ns for ns in times[1:] if ns])
            page.append(table_row([size_label(size), *cells, ratio]))
        if figure.plot:
            (folder / file).write_text(plot(title, sizes, lines), encoding="utf-8")
    return page


def introduce(libraries: list[Library]) -> list[str]:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    machine = model[1] if model else os.uname().machine
    return [
        "# Benchmark results",
        "",
        f"{as_markdown(machine)}, {len(os.sched_getaffinity(0))} CPUs. Each figure is a median.",
        "The ratio is the best peer's time over Methane's, and is bold where Methane loses.",
        "A dash is a figure with no comparable sample.",
        "",
        "| Name | Library |",
        "|---|---|",
        *(table_row([as_markdown(each.name), as_markdown(each.version)]) for each in libraries),
    ]
