"""Measure aggregators, calibration and agreement. Prints the tables of docs/confidence.md."""

import argparse
import csv
import json
import sys
from collections.abc import Iterable
from pathlib import Path
from random import Random
from statistics import fmean, quantiles, stdev
from time import perf_counter

from thoughtline.confidence import (
    Aggregator,
    Calibration,
    agreement,
    cautious,
    evaluate,
    mean,
    recent,
)

Pairs = list[tuple[float, bool]]

STATED = "stated_confidence.csv"
CHAINS = {"Qwen": "processbench_qwen_prm.jsonl", "Skywork": "processbench_skywork_prm.jsonl"}
# The highest mean calibration error allowed, by number of labels. None is all of them.
TARGETS = {100: 0.050, 1000: 0.020, None: 0.010}
ATTEMPTS = "attempts.jsonl"
# The lowest AUROC allowed for the agreement of three attempts.
AGREEMENT_TARGET = 0.77


def read_stated(path: Path) -> Pairs:
    with path.open(newline="", encoding="utf-8") as file:
        return [(float(row["confidence"]), row["correct"] == "1") for row in csv.DictReader(file)]


def read_chains(path: Path, aggregator: Aggregator) -> Pairs:
    with path.open(encoding="utf-8") as file:
        return [(aggregator(row["steps"]), row["correct"]) for row in map(json.loads, file)]


def read_attempts(path: Path, size: int) -> dict[str, Pairs]:
    """Each question's first `size` attempts, scored in three ways, and the best answer alone."""
    pairs: dict[str, Pairs] = {"own": [], "vote": [], "agreement": [], "best": []}
    with path.open(encoding="utf-8") as file:
        for question in map(json.loads, file):
            attempts = question["attempts"][:size]
            scores = agreement((answer, stated) for answer, stated, _ in attempts)
            votes = agreement((answer, 1) for answer, _, _ in attempts)
            for answer, stated, right in attempts:
                pairs["own"].append((stated, right))
                pairs["vote"].append((votes[answer], right))
                pairs["agreement"].append((scores[answer], right))
            best = next(iter(scores))
            right = next(right for answer, _, right in attempts if answer == best)
            pairs["best"].append((scores[best], right))
    return pairs


def calibrated(fitting: Pairs, held_out: Pairs) -> Pairs:
    calibration = Calibration.fit(fitting)
    probabilities = {score: calibration(score) for score in {score for score, _ in held_out}}
    return [(probabilities[score], outcome) for score, outcome in held_out]


def samples(pairs: Pairs, labels: int | None, draws: int) -> Iterable[Pairs]:
    if labels is None:
        return [pairs]
    random = Random(0)
    return (random.sample(pairs, labels) for _ in range(draws))


def row(*cells: object) -> None:
    print("|", " | ".join(f"{c:.3f}" if isinstance(c, float) else str(c) for c in cells), "|")


def heading(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    row(*columns)
    print("|" + "---|" * len(columns))


def report_aggregators(folder: Path) -> None:
    heading("AUROC for a right final answer", "aggregator", *CHAINS)
    for aggregator in (mean, min, recent, cautious):
        chains = [read_chains(folder / "test" / name, aggregator) for name in CHAINS.values()]
        row(f"`{aggregator.__name__}`", *[evaluate(pairs).auroc for pairs in chains])


def report_stated(fitting: Pairs, held_out: Pairs, draws: int) -> bool:
    """Print the table, and say whether every target was met."""
    heading(
        f"Stated confidence, {len(held_out):,} held-out answers, {draws} draws",
        *("labels", "calibration error", "9 draws in 10 below", "target", "Brier", "AUROC"),
    )
    raw = evaluate(held_out)
    row("none (raw)", raw.calibration_error, "", "", raw.brier, raw.auroc)
    met = []
    for labels, target in TARGETS.items():
        results = [evaluate(calibrated(s, held_out)) for s in samples(fitting, labels, draws)]
        errors = [result.calibration_error for result in results]
        met.append(fmean(errors) <= target)
        spread = f" ± {stdev(errors) / draws**0.5:.4f}" if labels else ""
        row(
            f"{labels or len(fitting):,}",
            f"{fmean(errors):.4f}{spread}",
            quantiles(errors, n=10)[-1] if labels else "",
            f"{target:.3f}, {'met' if met[-1] else 'MISSED'}",
            fmean(result.brier for result in results),
            fmean(result.auroc for result in results),
        )
    return all(met)


def report_chains(folder: Path, stated: Pairs, draws: int) -> None:
    heading(
        "Calibration error of `recent` on chains",
        *("scores", "raw", "100 labels", "all labels", "fitted on stated confidence"),
    )
    for verifier, name in CHAINS.items():
        fitting = read_chains(folder / name, recent)
        held_out = read_chains(folder / "test" / name, recent)
        errors = [
            fmean(evaluate(calibrated(sample, held_out)).calibration_error for sample in drawn)
            for drawn in (samples(fitting, 100, draws), [fitting], [stated])
        ]
        row(verifier, evaluate(held_out).calibration_error, *errors)


def report_thresholds(fitting: Pairs, held_out: Pairs) -> None:
    heading(
        "Thresholds on stated confidence, chosen on the fitting half",
        *("wanted accuracy", "threshold", "held-out accuracy", "held-out share accepted"),
    )
    evaluation = evaluate(fitting)
    for wanted in (0.80, 0.85, 0.90):
        if threshold := evaluation.threshold(wanted):
            accepted = [outcome for score, outcome in held_out if score >= threshold.score]
            row(wanted, threshold.score, fmean(accepted), len(accepted) / len(held_out))
        else:
            row(wanted, "none reaches it", "", "")


def report_agreement(folder: Path) -> bool:
    """Print the table, and say whether three attempts met their target."""
    columns = []
    for size in (3, 5):
        held_out = read_attempts(folder / "test" / ATTEMPTS, size)
        fitting = read_attempts(folder / ATTEMPTS, size)
        own, vote, agreed, best = map(evaluate, held_out.values())
        fitted = evaluate(calibrated(fitting["agreement"], held_out["agreement"]))
        columns.append(
            {
                "AUROC of an attempt's own confidence": own.auroc,
                "AUROC of a plain vote": vote.auroc,
                "AUROC of `agreement`": agreed.auroc,
                "AUROC of `agreement`, among best answers only": best.auroc,
                "One attempt is right": own.accuracy,
                "The best answer is right": best.accuracy,
                "Calibration error of `agreement`": agreed.calibration_error,
                "The same, once calibrated": fitted.calibration_error,
            }
        )
    heading(f"Agreement, {best.count:,} held-out questions", "measure", "3 attempts", "5 attempts")
    for measure in columns[0]:
        row(measure, *[column[measure] for column in columns])
    met = columns[0]["AUROC of `agreement`"] >= AGREEMENT_TARGET
    print(f"\nTarget for three attempts: AUROC {AGREEMENT_TARGET}, {'met' if met else 'MISSED'}")
    return met


def report_speed() -> None:
    random = Random(0)
    scores = [random.random() for _ in range(1_000_000)]
    pairs = [(score, random.random() < score**2) for score in scores]
    heading("A million pairs with distinct scores", "call", "seconds")
    for function in (Calibration.fit, evaluate):
        start = perf_counter()
        function(pairs)
        row(f"`{function.__qualname__}`", f"{perf_counter() - start:.1f}")


def plot(fitting: Pairs, held_out: Pairs, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 5.4), layout="constrained")
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], "--", color="gray", linewidth=1, label="perfect calibration")
    for label, pairs, color in [
        ("as stated", held_out, "#d55e00"),
        ("calibrated", calibrated(fitting, held_out), "#0072b2"),
    ]:
        bins = evaluate(pairs).reliability
        x, y = [b.mean_score for b in bins], [b.accuracy for b in bins]
        axes.plot(x, y, color=color, label=label)
        axes.scatter(x, y, [b.count / 25 for b in bins], color=color, alpha=0.55, linewidths=0)
    axes.set(
        title="Stated confidence on held-out questions",
        xlabel="Mean score in the bin (a dot's area is its number of answers)",
        ylabel="Share of answers that were right",
    )
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="upper left")
    figure.savefig(path, dpi=120)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the fitting half, with the other in test/")
    parser.add_argument("--draws", type=int, default=200, help="samples for each label count")
    parser.add_argument("--plot", type=Path, help="write the reliability plot to this file")
    options = parser.parse_args()
    folder = options.folder
    if options.draws < 2:
        parser.error("--draws must be 2 or more.")
    for name in (STATED, ATTEMPTS, *CHAINS.values()):
        for path in (folder / name, folder / "test" / name):
            if not path.is_file():
                parser.error(f"{path} is missing. docs/confidence.md describes the data folder.")

    fitting, held_out = read_stated(folder / STATED), read_stated(folder / "test" / STATED)
    report_aggregators(folder)
    met = report_stated(fitting, held_out, options.draws)
    report_chains(folder, fitting, options.draws)
    report_thresholds(fitting, held_out)
    met &= report_agreement(folder)
    report_speed()
    if options.plot:
        plot(fitting, held_out, options.plot)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
