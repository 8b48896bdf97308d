"""Results as text for a terminal."""

from collections.abc import Sequence
from typing import Any

Result = dict[str, Any]


def training_results(results: Result) -> str:
    heading = (
        f"Scores on {results['data']} reviews, at the best dev checkpoint "
        f"(step {results['best_step']:,} of {results['steps']:,}):"
    )
    return f"{heading}\n{_score_table({'dev': results['dev'], 'test': results['test']})}"


def scores(result: Result) -> str:
    return _score_table({"model": result})


def file_description(description: Result) -> str:
    def listed(values: dict[str, Any]) -> str:
        return ", ".join(f"{name}: {value:,}" for name, value in values.items()) or "none"

    lines = [
        f"Usable rows      {description['rows']:,}",
        f"Without summary  {description['without_summary']:,}",
        f"Skipped          {listed(description['skipped'])}",
        f"Stars            {listed(description['ratings'])}",
        f"Review words     {listed(description['review_words'])}",
        f"Summary words    {listed(description['summary_words'])}",
    ]
    for reason, numbers in description["skipped_lines"].items():
        lines.append(f"First {reason} at line {', '.join(map(str, numbers))}")
    return "\n".join(lines)


def benchmark(report: Result) -> str:
    ours = report["results"][0]["examples_per_s"]
    rows = [("", "precision", "step ms", "range", "reviews/s", "padding", "compile s", "ours is")]
    rows += [
        (
            result["name"],
            result["precision"],
            f"{result['step_ms']:,.1f}",
            "{:,.1f}-{:,.1f}".format(*result["step_ms_range"]),
            f"{result['examples_per_s']:,.0f}",
            f"{result['padding_share']:.0%}",
            f"{result['compile_s']:.1f}",
            f"{ours / result['examples_per_s']:.2f}x",
        )
        for result in report["results"]
    ]
    heading = (
        f"{report['devices']} x {report['device']}, JAX {report['jax']}, batch "
        f"{report['batch_size']}, {report['lengths']} lengths "
        f"({report['mean_review_tokens']:.0f} tokens a review):"
    )
    return f"{heading}\n{_table(rows)}"


def _score_table(by_name: dict[str, Result]) -> str:
    def row(name: str, count: int, values: Result, interval: str = "") -> tuple[str, ...]:
        accuracy, macro_f1, mae = values["accuracy"], values["macro_f1"], values["mae"]
        return name, f"{count:,}", f"{accuracy:.1%}", interval, f"{macro_f1:.3f}", f"{mae:.3f}"

    rows: list[Sequence[str]] = [("", "reviews", "accuracy", "95% interval", "macro-F1", "MAE")]
    for name, result in by_name.items():
        interval = "{:.1%}-{:.1%}".format(*result["accuracy_interval"])
        majority = result["majority"]
        rows.append(row(name, result["count"], result, interval))
        rows.append(row(f"  always {majority['rating']}-star", result["count"], majority))
    return _table(rows)


def _table(rows: Sequence[Sequence[str]]) -> str:
    """The first column flush left, the others flush right."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows
    )
