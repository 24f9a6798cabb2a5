"""Prints how a run ended: rows, training, metrics, the verdict and paths."""

import math
import os

from rich.console import Console
from rich.table import Table
from rich.text import Text

from pipeline.local.outcome import Outcome
from pipeline.local.terminal import Paths
from schemas.artifacts.results import Estimate
from schemas.errors import counted, listing
from schemas.steps.data import ExampleGenConfig
from schemas.tasks import TaskOptions

_SLICES_SHOWN = 5


def print_summary(outcome: Outcome, task: TaskOptions, out: Console) -> None:
    paths, push = Paths(), outcome.push

    def line(title: str, text: str, style: str = "") -> None:
        out.print(Text.assemble((f"{title:<12}", "bold"), (paths.short(text), style)))

    out.print()
    line("Data", outcome.examples.summary)
    if outcome.tuning:
        line("Tuning", outcome.tuning.summary)
    line("Weights", outcome.training.warm_start.summary)
    if outcome.training.recipe:
        line("Recipe", outcome.training.recipe)
    line("Training", outcome.training.summary)
    if folds := outcome.evaluation.cross_validation:
        line("Estimate", folds.summary)
    if calibration := outcome.evaluation.calibration:
        line("Calibration", calibration.summary)
    if onnx := outcome.evaluation.onnx:
        line("ONNX", onnx.summary(outcome.evaluation.costs))
    for note in outcome.index.notes if outcome.index else ():
        line("Index", note)
    for note in outcome.evaluation.notes:
        line("Evaluation", note)
    for warning in outcome.warnings:
        line("Warning", warning, "yellow")
    out.print()
    out.print(_metrics_table(outcome, task))
    out.print()
    for check in outcome.verdict.checks:
        mark, style = ("✓", "green") if check.passed else ("✗", "red")
        line("Gate", f"{mark} {check.reason}", style)
    if push.version is None and outcome.verdict.blessed:
        line("Not pushed", f"it passed the gate. To push it: weft promote {outcome.number}", "bold")
    elif push.version is None:
        line("Refused", "nothing was pushed", "bold red")
    else:
        line("Pushed" if push.is_new else "In service", push.version, "bold green")
    if push.version and outcome.evaluation.is_trivial:
        line("WARNING", "the model in service is no better than a trivial answer", "bold red")
    if outcome.number:
        line("Run", str(outcome.number))
    line("Report", outcome.report)
    if outcome.run_file:
        line("TREC run", outcome.run_file)
    if outcome.tracking and outcome.tracking.url:
        line("MLflow", outcome.tracking.url)
    line("Curves", f"tensorboard --logdir {paths.argument(outcome.folders['model_run'])}")
    line("Log", outcome.log)
    if push.version:
        base = paths.argument(os.path.dirname(push.version))
        line("Next", _next_commands(outcome, task, base, paths))


def _next_commands(outcome: Outcome, task: TaskOptions, base: str, paths: Paths) -> str:
    serve = f"weft serve {base}"
    if outcome.index:
        return f'weft search {base} "your question", or {serve}'
    if task.type != "retrieve":
        return f"weft predict {base} FILE, or {serve}"
    corpus = ExampleGenConfig.model_validate_json(outcome.steps["ExampleGen"].config).data.corpus
    embed = corpus and f"weft embed {base} {paths.argument(corpus[0])} --output vectors.parquet"
    return f"{embed or serve}, or set task.index: true and run again, to search it"


def _metrics_table(outcome: Outcome, task: TaskOptions) -> Table:
    """Returns a table of the metrics, the references, and the weakest values of each slice."""
    evaluation, baseline = outcome.evaluation, outcome.baseline
    table = Table(box=None, pad_edge=False, header_style="bold")
    table.add_column(f"On {evaluation.rows:,} eval {outcome.unit}", overflow="fold")
    table.add_column("this model" if baseline else "", justify="right", no_wrap=True)
    if baseline:
        table.add_column(baseline, justify="right", no_wrap=True)
    table.add_column("95% of change" if baseline else "95% interval", justify="right", style="dim")

    def numbers(ours: float, theirs: float | None) -> list[str]:
        values = [value for value in (ours, theirs) if value is not None]
        return ["undefined" if math.isnan(value) else f"{value:.4f}" for value in values]

    for name, item in evaluation.comparisons.items():
        interval = (
            _interval(item.change, "+.4f") if item.change else _interval(item.candidate, ".4f")
        )
        table.add_row(f"  {name}", *numbers(item.candidate.value, item.baseline), interval)

    main, better = task.main_metric
    if evaluation.references:
        table.add_row(Text("For comparison", "bold"), Text(main, "bold"))
    for title, metrics in evaluation.references.items():
        table.add_row(f"  {title}", *numbers(metrics[main], None))
    for column, slices in evaluation.weakest_first(main, better).items():
        shown = slices[:_SLICES_SHOWN]
        extent = f", the weakest {len(shown)} of {len(slices):,}" if shown != slices else ""
        table.add_row(Text(f"By {column}{extent}", "bold"), Text(main, "bold"))
        for part in shown:
            value = Text("  " + (listing([part.value]) or "(empty)"))
            both = numbers(part.metrics[main], part.baseline_metrics.get(main))
            table.add_row(value, *both, counted(part.rows, "row"))
    return table


def _interval(estimate: Estimate, form: str) -> str:
    return "" if estimate.low is None else f"{estimate.low:{form}} to {estimate.high:{form}}"
