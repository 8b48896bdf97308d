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
    columns = [
        {
            "": result["name"],
            "LSTM": result["lstm"] + ("+graphs" if result["cuda_graphs"] else ""),
            "precision": result["precision"],
            "step ms": f"{result['step_ms']:,.1f}",
            "  range": "{:,.0f}-{:,.0f}".format(*result["step_ms_range"]),
            "reviews/s": f"{result['examples_per_s']:,.0f}",
            "ours is": f"{ours / result['examples_per_s']:.2f}x",
            "real tokens/s": f"{result['tokens_per_s']:,.0f}",
            "padding": f"{result['padding_share']:.0%}",
            "compile s": f"{result['compile_s']:.1f}",
            "peak GB": f"{result['peak_memory_bytes'] / 1e9:.2f}",
            "input wait": f"{result['input_wait_share']:.1%}",
            "of product rate": f"{result['product_rate_share']:.0%}",
        }
        for result in report["results"]
    ]
    heading = (
        f"{report['mode'].capitalize()} on {report['devices']} x {report['device']} "
        f"({report['product_flops_per_s'] / 1e9:,.0f} GFLOP/s in a large product), batch "
        f"{report['batch_size']}, {report['lengths']} lengths "
        f"({report['mean_review_tokens']:.0f} tokens a review):"
    )
    table = _table([[label, *(column[label] for column in columns)] for label in columns[0]])
    failures = [f"{name} is left out: {reason}" for name, reason in report["failures"].items()]
    return "\n".join([heading, table, *failures])


def sweep(report: Result) -> str:
    return "\n\n".join(map(benchmark, report["points"]))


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
