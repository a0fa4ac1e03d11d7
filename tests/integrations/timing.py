"""What the MCP and framework benchmarks share."""

from time import perf_counter

from helpers import step

TEXT = ("The export times out once the table is large. " * 9)[:400]
DEPTHS = (5, 50, 500, 10_000)
WINDOW = 5


def call(number):
    return step(number, 20_000, TEXT)


def answer(number):
    """Chains that keep starting over with no answer are stopped as a runaway."""
    return call(number) | {"nextThoughtNeeded": False}


def each(work, items):
    """Microseconds that `work` takes for one item."""
    start = perf_counter()
    for item in items:
        work(item)
    return (perf_counter() - start) / len(items) * 1e6


def best(rounds, *contestants):
    """Each contestant's best figure, from rounds in which they take turns."""
    figures = [[contestant() for contestant in contestants] for _ in range(rounds)]
    return [min(column) for column in zip(*figures, strict=True)]


def depth_rows(what, rounds, chains):
    """The cost of the calls around each depth, against those around the first.

    `chains` has a pair for each depth: `fill(calls)` only records, and `measure(calls)` times.
    """

    def contestant(depth, fill, measure):
        first, reached = depth - WINDOW // 2, 0

        def run():
            nonlocal reached
            if not 0 < reached < depth * 1.05:  # Start again, unless it's still within 5%.
                ending = [answer(reached)] if reached else []
                fill([*ending, *map(call, range(1, first))])
                reached = first
            reached += WINDOW
            return measure([call(number) for number in range(reached - WINDOW, reached)])

        return run

    costs = best(rounds, *(contestant(d, *chain) for d, chain in zip(DEPTHS, chains, strict=True)))
    for depth, cost in zip(DEPTHS[1:], costs[1:], strict=True):
        yield f"{what}, {depth:,}th thought", cost, f"{DEPTHS[0]}th thought", costs[0], "µs", 1.5


def show(rows):
    for what, ours, name, baseline, unit, target in rows:
        ratio = ours / baseline
        verdict = f"target {target}: {'met' if ratio <= target else 'MISSED'}" if target else ""
        print(f"{what}: {ours:,.0f} {unit}, {name} {baseline:,.0f}, ratio {ratio:.2f} {verdict}")
