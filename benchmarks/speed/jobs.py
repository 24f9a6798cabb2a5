"""Times complete commands, including start-up, each in a new process and a new folder."""

from pathlib import Path

from benchmarks.runs import run
from benchmarks.speed.fine_tuning import peers_precision
from benchmarks.speed.inference import milliseconds, served
from benchmarks.speed.inputs import MINILM, banking77, data_path
from benchmarks.speed.rounds import (
    PEER_PYTHON,
    PEERS,
    Row,
    alternate,
    clocked,
    command,
    compared,
    in_seconds,
)


def whole_job(folder: Path) -> list[Row]:
    """Times the BANKING77 example and a `Trainer` script, in one round as each takes so long."""
    if (folder / "banking77").exists():
        raise SystemExit(f"{folder} holds an earlier run, whose cache would count. Name another.")
    files, accuracies = [data_path(f"banking77/{name}.csv") for name in ("train", "test")], []
    precision = peers_precision(MINILM, banking77(320))
    script = [PEER_PYTHON, PEERS / "trainer_script.py", *files, precision, folder / "peer"]
    example = folder, "banking77", "banking77"
    sides = {
        "Weft": clocked(lambda: accuracies.append(run(*example)["metrics"]["accuracy"])),
        f"a `Trainer` script in {precision}": clocked(
            lambda: accuracies.append(float(command(*script).split()[-1]))
        ),
    }
    [row] = compared("Whole job", alternate(sides, 1, warm_up=False), in_seconds)
    ours, theirs = (f"{value:.2%}" for value in accuracies)
    return [row._replace(ours=f"{row.ours}, {ours}", theirs=f"{row.theirs}, {theirs}")]


def student(folder: Path) -> list[Row]:
    """Distils a student, which must pass the gate against its teacher, and times both."""
    taught = run(folder, "banking77", "banking77")
    first = folder / "serving/banking77/1"
    overrides = f"model.encoder={first}", f"train.teacher={first}"
    learned = run(folder, "banking77", "banking77_student", *overrides)
    if not learned["pushed"]:
        raise SystemExit("The gate refused the student.")
    texts, rows = [row["text"] for row in banking77(512, "test")], []
    for work, batch in (("A student, one text", 1), ("A student, 32 texts", 32)):
        sides = {"Weft": served(learned["pushed"], texts, batch)}
        sides["its teacher"] = served(str(first), texts, batch)
        rows += compared(work, alternate(sides, 5), milliseconds)
    ours, theirs = (f"{result['metrics']['accuracy']:.2%}" for result in (learned, taught))
    return [
        row._replace(ours=f"{row.ours}, {ours}", theirs=f"{row.theirs}, {theirs}") for row in rows
    ]
