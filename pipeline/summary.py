"""Prints how a run ended: rows, training, metrics, the verdict and paths."""

import itertools
import math
import os

from rich.console import Console
from rich.table import Table
from rich.text import Text

from pipeline.outcome import Outcome
from pipeline.terminal import Paths
from schemas.errors import counted, listing
from schemas.manifests import EvaluationManifest, Slice, TrainingManifest
from schemas.tasks import TaskOptions

_SLICES_SHOWN = 5


def print_summary(outcome: Outcome, task: TaskOptions, out: Console) -> None:
    paths = Paths()
    examples, evaluation, push = outcome.examples, outcome.evaluation, outcome.push

    def line(title: str, text: str, style: str = "") -> None:
        out.print(Text.assemble((f"{title:<12}", "bold"), (paths.short(text), style)))

    out.print()
    splits = ", ".join(f"{count:,} {split}" for split, count in examples.rows.items())
    line("Rows", f"{examples.read:,} read: {splits}, {examples.rejected:,} rejected")
    line("Weights", _warm_start(outcome.training))
    line("Training", _training(outcome.training))
    for warning in outcome.warnings:
        line("Warning", warning, "yellow")
    out.print()
    out.print(_metrics_table(evaluation, task))
    out.print()
    for check in outcome.verdict.checks:
        mark, style = ("✓", "green") if check.passed else ("✗", "red")
        line("Gate", f"{mark} {check.reason}", style)
    if push.version is None:
        line("Refused", "nothing was pushed", "bold red")
    else:
        line("Pushed" if push.is_new else "In service", push.version, "bold green")
    line("Metrics", os.path.join(outcome.folders["evaluation"], evaluation.file_name))
    line("Curves", f"tensorboard --logdir {paths.argument(outcome.folders['model_run'])}")
    line("Log", outcome.log)
    if push.version:
        line("Next", f"weft predict {paths.argument(os.path.dirname(push.version))} FILE")


def _warm_start(training: TrainingManifest) -> str:
    start = training.warm_start
    if not start.loaded:
        return f"{len(start.new)} variables, all new"
    layers = dict.fromkeys(name.partition("/")[0] for name in start.new)
    new = f"{len(start.new)} new" + (f" ({listing(layers)})" if layers else "")
    return f"{len(start.loaded)} variables loaded, {new}, {len(start.unused)} unused"


def _training(training: TrainingManifest) -> str:
    if not training.steps:
        return "none"
    text = f"{training.steps:,} steps in {training.precision}, "
    text += f"{training.examples_per_second:,.0f} examples a second"
    if training.steps < training.planned_steps:
        text += "; stopped early"
    if training.best_step < training.steps:
        text += f"; exported step {training.best_step:,}, the best in validation"
    return text


def _metrics_table(evaluation: EvaluationManifest, task: TaskOptions) -> Table:
    """One row for each metric, then the weakest values of each slice by the main metric."""
    table = Table(box=None, pad_edge=False, header_style="bold")
    table.add_column(f"On {evaluation.rows:,} eval rows", overflow="fold")
    table.add_column(justify="right")
    table.add_column(justify="right", style="dim")
    for name, value in evaluation.metrics.items():
        table.add_row(f"  {name}", _number(value))

    main, better = next(iter(task.metrics.items()))
    for column, group in itertools.groupby(evaluation.slices, lambda item: item.column):

        def merit(item: Slice) -> float:
            return item.metrics[main] * (1 if better == "higher" else -1)

        slices = sorted(group, key=merit)
        shown = slices[:_SLICES_SHOWN]
        extent = f", the weakest {len(shown)} of {len(slices):,}" if shown != slices else ""
        table.add_row(Text(f"By {column}{extent}", "bold"), Text(main, "bold"))
        for item in shown:
            value = Text("  " + (listing([item.value]) or "(empty)"))
            table.add_row(value, _number(item.metrics[main]), counted(item.rows, "row"))
    return table


def _number(value: float) -> str:
    return "undefined" if math.isnan(value) else f"{value:.4f}"
