"""Results as text for a terminal."""

from collections.abc import Sequence
from typing import Any

Result = dict[str, Any]

_UNCHECKED = (
    "These scores are unchecked: the model, or one that it builds on, is of format 1 and has no "
    "record of the reviews that it learned from."
)


def training_results(results: Result) -> str:
    heading = (
        f"Scores on {results['data']} reviews, at the best dev checkpoint "
        f"(step {results['best_step']:,} of {results['steps']:,}):"
    )
    keys = ("dev", "test", "dev_without_summaries", "test_without_summaries")
    by_name = {key.replace("_", " "): results[key] for key in keys if key in results}
    if results["split"] == "folds":  # Its few dev reviews would only distract.
        heading = f"Scores on {results['data']} reviews, by cross-validation:"
        by_name = {"test": results["test"]}
    if "baselines" in results:
        beside = {key: results[key] for key in ("baselines", "reviews_per_s") if key in results}
        by_name["test"] = by_name["test"] | beside
    repeats = [f"Left out {results['repeats']:,} repeats of other reviews."] * bool(
        results["repeats"]
    )
    return "\n".join([heading, _score_table(by_name), *repeats, *_left_out(by_name)])


def scores(result: Result) -> str:
    skipped = [f"Skipped {count:,} {reason}." for reason, count in result["skipped"].items()]
    return "\n".join([_score_table({"model": result}), *skipped, *_left_out({"": result})])


def file_description(description: Result) -> str:
    def listed(values: dict[str, Any]) -> str:
        return ", ".join(f"{name}: {value:,}" for name, value in values.items()) or "none"

    columns = (f"{role}: {' + '.join(map(repr, x))}" for role, x in description["columns"].items())
    lines = [
        f"Usable rows      {description['rows']:,}",
        f"Repeats          {description['repeats']:,}",
        f"Columns          {', '.join(columns)}",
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
    columns = [
        {
            "": result["name"],
            "LSTM": result["lstm"]
            + "+graphs" * result["cuda_graphs"]
            + "+compile" * result["torch_compile"],
            "precision": result["precision"],
            "step ms": f"{result['step_ms']:,.2f}",
            "  range": "{:,.1f}-{:,.1f}".format(*result["step_ms_range"]),
            "reviews/s": f"{result['examples_per_s']:,.0f}",
            "ours is": f"{result['our_speedup']:.2f}x",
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
    checks = [
        f"Error from the reference, {check['layer']} layer: {max(check['errors'].values()):.1e}"
        for check in report.get("checks", ())
    ]
    return "\n".join([heading, table, *failures, *checks])


def sweep(report: Result) -> str:
    return "\n\n".join(map(benchmark, report["points"]))


def study(outcome: Result) -> str:
    rows = [("", "score", "dev", "test")]
    for run in outcome["runs"]:
        key, score = ("accuracy",) * 2 if "accuracy" in run["test"] else ("rouge_l", "ROUGE-L")
        rows.append((run["run"], score, f"{run['dev'][key]:.1%}", f"{run['test'][key]:.1%}"))
    return f"{_table(rows)}\nThe report is {outcome['report']}"


def comparison(result: Result) -> str:
    columns = {
        "judge_correlation": ("judge's correlation", "{:.3f}"),
        "judge_pair_accuracy": ("judge's pairs", "{:.1%}"),
        "mse_full": ("MSE to full text", "{:.2g}"),
        "mse_truth": ("MSE to truth", "{:.3f}"),
        "wasserstein": ("Wasserstein", "{:.3f}"),
        "redundancy": ("redundancy", "{:.3f}"),
        "sentences": ("sentences", "{:.1f}"),
        "words": ("words", "{:.1f}"),
    }
    prefix, methods = "full_text_", result["methods"]
    if judged := {key: result[prefix + key] for key in columns if prefix + key in result}:
        methods = {"full text": judged} | methods
    columns = {key: x for key, x in columns.items() if judged or not key.startswith("judge")}
    rows = [["", *(heading for heading, _ in columns.values())]] + [
        [
            name,
            *(
                "" if own.get(key) is None else form.format(own[key])
                for key, (_, form) in columns.items()
            ),
        ]
        for name, own in methods.items()
    ]
    left_out = ", ".join(f"{count:,} {reason}" for reason, count in result["left_out"].items())
    return (
        f"Scored {result['count']:,} businesses or products, and left out {left_out}.\n"
        f"The full text's MSE to the truth is {result['full_text_mse']:.3f}.\n{_table(rows)}"
        + f"\n{_UNCHECKED}"
        * ("unchecked" in result)
    )


def audit(lines: Sequence[Result], path: str) -> str:
    rows = [("row", "given", "reads like")] + [
        (str(line["row"]), str(line["given_rating"]), str(line["rating"])) for line in lines[:10]
    ]
    texts = (printable(f"{line['summary']} {line['review']}".strip()[:70]) for line in lines)
    table = map("  ".join, zip(_table(rows).splitlines(), ["review", *texts], strict=False))
    doubted = sum(line["disagreement"] > 0.5 for line in lines)
    verdict = f"Probably off by two stars or more: {doubted:,} of {len(lines):,} reviews."
    return "\n".join([*table, verdict, f"All of them are ranked in {path}"])


def _left_out(by_name: dict[str, Result]) -> list[str]:
    lines = [
        f"Left out {seen:,} {name}{' ' * bool(name)}reviews that the model has learned from."
        for name, result in by_name.items()
        if (seen := result["already_seen"]) and "summaries" not in name
    ]
    return lines + [_UNCHECKED] * any("unchecked" in result for result in by_name.values())


def printable(text: str) -> str:
    """A review's control characters must not reach the terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def _rouge_table(by_name: dict[str, Result]) -> str:
    def rouge(values: Result) -> list[str]:
        return [f"{values[key]:.2%}" for key in ("rouge_1", "rouge_2", "rouge_l")]

    rows = [["", "reviews", "ROUGE-1", "ROUGE-2", "ROUGE-L", "distinct"]]
    for name, result in by_name.items():
        count, lead = f"{result['count']:,}", result["lead"]
        rows.append([name, count, *rouge(result), f"{result['distinct_share']:.1%}"])
        rows.append([f"  first {lead['words']} words", count, *rouge(lead), ""])
    return _table(rows)


def _regression_table(by_name: dict[str, Result]) -> str:
    rows = [["", "groups", "MSE", "standard error", "a constant's", "review correlation"]]
    for name, result in by_name.items():
        keys = ("mse", "mse_standard_error", "constant_mse", "review_correlation")
        cells = ("" if result[key] is None else f"{result[key]:.3f}" for key in keys)
        rows.append([name, f"{result['count']:,}", *cells])
    return _table(rows)


def _score_table(by_name: dict[str, Result]) -> str:
    if any("rouge_l" in result for result in by_name.values()):
        return _rouge_table(by_name)
    if any("mse" in result for result in by_name.values()):
        return _regression_table(by_name)

    is_timed = any("reviews_per_s" in result for result in by_name.values())

    def row(name: str, count: int, values: Result) -> tuple[str, ...]:
        bounds = values.get("accuracy_interval")
        interval = "{:.1%}-{:.1%}".format(*bounds) if bounds else ""
        accuracy, macro_f1, mae = values["accuracy"], values["macro_f1"], values["mae"]
        ece = f"{values['ece']:.3f}" if "ece" in values else ""
        speed = f"{values['reviews_per_s']:,.0f}" if "reviews_per_s" in values else ""
        cells = f"{count:,}", f"{accuracy:.1%}", interval, f"{macro_f1:.3f}", f"{mae:.3f}", ece
        return name, *cells, *[speed] * is_timed

    headings = ("", "reviews", "accuracy", "95% interval", "macro-F1", "MAE", "ECE")
    rows: list[Sequence[str]] = [(*headings, *["reviews/s"] * is_timed)]
    for name, result in by_name.items():
        majority = result["majority"]
        rows.append(row(name, result["count"], result))
        for baseline in result.get("baselines", {}).values():
            rows.append(row(f"  {baseline['name']}", baseline["count"], baseline))
        rows.append(row(f"  always {majority['rating']}-star", result["count"], majority))
    return _table(rows)


def _table(rows: Sequence[Sequence[str]]) -> str:
    """The first column flush left, the others flush right."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows
    )
