"""Markdown for the docs, printed as soon as it is known."""

import statistics
from collections.abc import Iterable

from setting import BEHIND_FASTEST_PEER

DASH = "–"
SAT_OUT_NOTE = (
    f"† marks a peer that was over {BEHIND_FASTEST_PEER} times slower than the fastest, "
    "and sat out the later rounds."
)


def paragraph(text: str) -> None:
    print(f"\n{text}", flush=True)


def heading(title: str) -> None:
    paragraph(f"### {title}")


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def header(*titles: str) -> None:
    print()
    row(*titles)
    print("|---" * len(titles) + "|", flush=True)


def notes(lines: Iterable[str]) -> None:
    if distinct := dict.fromkeys(lines):
        paragraph("\n".join(f"- {line}" for line in distinct))


def short_name(model: str) -> str:
    return model.rsplit("/", 1)[-1]


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"


def best_and_median(rates: list[float]) -> str:
    return f"{number(max(rates))} ({number(statistics.median(rates))})"


def cell(rates: list[float], rounds: int) -> str:
    return best_and_median(rates) + ("†" if len(rates) < rounds else "")


def ratio(ours: list[float], theirs: Iterable[list[float]]) -> str:
    """Our rate over the fastest of the others', by best and by median."""
    others = list(theirs)
    if not others:
        return DASH
    best = max(ours) / max(map(max, others))
    median = statistics.median(ours) / max(map(statistics.median, others))
    return f"{best:.2f} ({median:.2f})"


def verdict(passed: bool) -> str:
    return "pass" if passed else "**fail**"
