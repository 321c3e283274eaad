"""What the benchmarks share: taking turns, and printing a table."""

import math
import statistics
import timeit
from collections.abc import Iterable, Mapping, Sequence


def best_seconds(timers: Sequence[timeit.Timer], rounds: int, batch_seconds: float) -> list[float]:
    """The best time of one call of each. They take turns, so that a slow spell of the machine falls on all."""
    counts = [max(1, int(batch_seconds / min(timer.repeat(3, 1)))) for timer in timers]
    best = [math.inf] * len(timers)
    for _ in range(rounds):
        for which, (timer, count) in enumerate(zip(timers, counts, strict=True)):
            best[which] = min(best[which], timer.timeit(count) / count)
    return best


def figure(number: float) -> str:
    return f"{number:.0f}" if number >= 100 else f"{number:#.3g}"


def print_row(cells: Iterable[object]) -> None:
    print(f"| {' | '.join(figure(cell) if isinstance(cell, float) else str(cell) for cell in cells)} |", flush=True)


def print_head(text: Sequence[str], figures: Sequence[str]) -> None:
    print()
    print_row([*text, *figures])
    print("|" + "---|" * len(text) + "--:|" * len(figures))


def print_summary(ratios: Mapping[str, Sequence[float]]) -> None:
    """The last table of a benchmark: a row for each group of our speeds, as multiples of a peer's."""
    print_head(["work"], ["jobs", "mean", "worst tenth", "worst", "behind in"])
    for group, each in ratios.items():
        if each := sorted(each):
            figures = statistics.geometric_mean(each), each[(len(each) - 1) // 10], each[0]
            print_row([group, len(each), *(f"{ratio:.2f}" for ratio in figures), sum(ratio < 1 for ratio in each)])
