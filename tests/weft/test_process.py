"""What `import weft` does to the caller's process, and the life of its worker. Nothing trains."""

import concurrent.futures
import multiprocessing
import os
import pickle
import signal
import textwrap

import psutil
import pytest

import weft
from tests import toy

NAMES = ("pipeline", "schemas", "trainer", "components")


def workers(parent=None):
    children = psutil.Process(parent).children()
    return [own for own in children if "weft.worker.server" in " ".join(own.cmdline())]


def worker():
    [only] = workers()
    return only


@pytest.fixture
def spec(tmp_path):
    return toy.project(tmp_path)


def test_importing_changes_nothing_and_loads_only_the_standard_library(tmp_path):
    program = """
        import gc, logging, os, signal, sys, threading

        def state():
            return (
                os.getcwd(), dict(os.environ), list(sys.path), list(sys.meta_path), sys.stdout,
                sys.stderr, gc.get_threshold(), gc.isenabled(), gc.get_freeze_count(),
                signal.getsignal(signal.SIGINT), list(logging.root.handlers),
                threading.active_count(),
            )

        before, modules = state(), set(sys.modules)
        import weft
        assert state() == before
        weft.check("toy.yaml")
        assert state() == before
        added = {name.split(".")[0] for name in set(sys.modules) - modules}
        print(*added - sys.stdlib_module_names)
    """
    toy.project(tmp_path)
    done = toy.command("python", "-c", textwrap.dedent(program), cwd=tmp_path)
    assert {name for name in done.stdout.split() if name[0] != "_"} == {"weft"}, done.stderr


def test_the_users_modules_on_pythonpath_and_in_the_folder_stay_theirs(spec):
    for name in NAMES:
        (spec.parent / f"{name}.py").write_text("OWNER = 'user'")
    (spec.parent / "job.py").write_text(
        "import pipeline, weft\n"
        "print(weft.check('toy.yaml').spec['name'])\n"
        "import schemas, trainer, components\n"
        "print(*(own.OWNER for own in (pipeline, schemas, trainer, components)))"
    )
    path = os.pathsep.join([".", str(spec.parent), str(toy.ROOT)])
    done = toy.command("python", "job.py", cwd=spec.parent, PYTHONPATH=path)
    assert done.stdout.split() == ["toy", *["user"] * 4], done.stderr


def test_each_call_follows_the_folder_and_the_environment(tmp_path, monkeypatch):
    found = []
    for name in ("a", "b"):
        monkeypatch.chdir(toy.project(tmp_path / name).parent)
        found.append((weft.check("toy.yaml").spec["data"]["train"], worker().pid))
    assert found == [([str(tmp_path / name / "train.csv")], worker().pid) for name in "ab"]

    for name in ("a", "b"):
        monkeypatch.setenv("ROWS", str(tmp_path / name))
        checked = weft.check("toy.yaml", set={"data.train": "${ROWS}/train.csv"})
        assert checked.spec["data"]["train"] == [str(tmp_path / name / "train.csv")]
    monkeypatch.delenv("ROWS")
    with pytest.raises(weft.InputError, match="ROWS is not set"):
        weft.check("toy.yaml", set={"data.train": "${ROWS}/train.csv"})


def test_a_worker_that_died_between_calls_is_replaced_unnoticed(spec):
    weft.check(spec)
    worker().kill()
    assert weft.check(spec).spec["name"] == "toy"


def test_a_crash_is_a_run_error_and_the_next_call_works(spec):
    (spec.parent / "crash.py").write_text("import os; os._exit(7)")
    with pytest.raises(weft.RunError, match="ended with exit code 7"):
        weft.check(spec, set={"task": "crash:Task"})
    assert weft.check(spec).spec["name"] == "toy"


OWN_TASK = """
from schemas.tasks import ClassifyOptions

class Options(ClassifyOptions):
    size: int = {size}

class Mine(list[Options]): ...
"""


def test_an_edit_of_an_own_task_is_seen(spec):
    for size in (1, 22):
        (spec.parent / "mine.py").write_text(OWN_TASK.format(size=size))
        assert weft.check(spec, set={"task": "mine:Mine"}).spec["task"]["size"] == size


def test_the_worker_and_its_children_end_with_a_killed_parent(spec):
    (spec.parent / "slow.py").write_text(
        "import subprocess, time\n"
        "child = subprocess.Popen(['sleep', '600'])\n"
        "open('started', 'w').write(str(child.pid))\n"
        "time.sleep(600)"
    )
    os.mkfifo(spec.parent / "started")
    program = "import weft; weft.check('toy.yaml', set={'task': 'slow:Task'})"
    with toy.started("python", "-c", program, cwd=spec.parent) as parent:
        child = psutil.Process(int((spec.parent / "started").read_text()))
        family = [child, *workers(parent.pid)]
        parent.send_signal(signal.SIGKILL)
    assert len(family) == 2
    assert all(map(toy.ends, family))


def test_threads_and_forked_processes_each_get_their_own_answers(spec):
    def seed(number):
        return weft.check(spec, set={"train.seed": number}).spec["train"]["seed"]

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert list(pool.map(seed, range(12))) == list(range(12))
    ours = worker().pid
    child = multiprocessing.get_context("fork").Process(target=lambda: os._exit(seed(5)))
    child.start()
    child.join()
    assert (child.exitcode, seed(6), worker().pid) == (5, 6, ours)


def test_an_input_error_has_the_commands_message_and_can_be_pickled(spec, monkeypatch):
    monkeypatch.chdir(spec.parent)
    with pytest.raises(weft.InputError) as raised:
        weft.check("toy.yaml", set={"train.epoch": 1, "data.train": "absent.csv"})
    flags = ["--set=train.epoch=1", "--set=data.train=absent.csv"]
    done = toy.command("weft", "check", "toy.yaml", *flags, cwd=spec.parent)
    assert f"{raised.value}\n" == done.stderr
    copy = pickle.loads(pickle.dumps(raised.value))
    assert [problem.key for problem in copy.problems] == ["train.epoch", "data.train"]


def test_the_command_and_the_package_have_one_version(tmp_path):
    assert toy.command("weft", "--version", cwd=tmp_path).stdout == f"weft {weft.__version__}\n"
