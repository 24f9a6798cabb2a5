import ast
import importlib.metadata
import re
import shutil

import grimp
import pytest

from schemas.tasks import TASKS, ClassifyOptions, RerankOptions
from schemas.tasks.base import TaskOptions
from tests import toy
from trainer.io import digests, source_files

TRAINER, SCORER = "trainer.training.entry_point", "components.evaluation.scorer.component"
REPORT, READER = "components.evaluation.report.component", "components.readers.table"


def file_of(module):
    path = source_files.ROOT / module.partition(":")[0].replace(".", "/")
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


def test_the_digests_follow_the_files_on_disk(tmp_path):
    for package in source_files.PACKAGES:
        shutil.copytree(toy.ROOT / package, tmp_path / package)
    program = (
        "from schemas.tasks import ClassifyOptions as O; from trainer.io.digests import code_digest"
        f"\nfor m in [], [{TRAINER!r}], [{REPORT!r}]: print(code_digest(*m, task=O()))"
    )

    def read():
        return toy.command("python", "-c", program, cwd=tmp_path).stdout.splitlines()

    def changed_by(file):
        before = read()
        with open(tmp_path / file, "a") as source:
            source.write("#")
        return [old != new for old, new in zip(before, read(), strict=True)]

    assert read()[:2] == [
        digests.code_digest(),
        digests.code_digest(TRAINER, task=ClassifyOptions()),
    ]
    assert changed_by("trainer/tasks/classify.py")[:2] == [True, True]
    assert changed_by("components/serving/rest.py") == [True, False, False]
    assert changed_by("components/evaluation/report/templates/report.css") == [True, False, True]


def test_every_import_that_a_real_parser_finds_is_followed():
    graph = grimp.build_graph(*source_files.PACKAGES, cache_dir=None)
    assert len(graph.modules) > 200
    for module in graph.modules:
        expected = set(map(file_of, graph.find_modules_directly_imported_by(module)))
        assert expected <= source_files.of_modules([module]), module


def test_a_step_depends_on_its_own_task_and_on_no_other():
    classify, rerank = (
        source_files.of_modules([TRAINER], o.model_construct())
        for o in (ClassifyOptions, RerankOptions)
    )
    assert file_of("trainer.tasks.classify") in classify - rerank
    assert file_of("trainer.tasks.search.rerank") in rerank - classify
    assert file_of("trainer.tasks.distillation") in classify
    assert [
        path
        for path in classify
        if {"components", "export"} & {*path.relative_to(source_files.ROOT).parts}
    ] == []
    assert file_of(RerankOptions.scoring) in source_files.of_modules(
        [SCORER], RerankOptions.model_construct()
    )
    assert file_of("components.readers.parquet") in source_files.of_modules([READER])


def test_no_code_is_loaded_by_a_name_that_the_keys_cannot_follow():
    followed = re.compile(
        r"f?['\"](trainer|components)\.\w|.*\b(task|options)\.(implementation|scoring)$"
    )
    names = [
        ast.unparse(node.args[0])
        for package in ("trainer", "components")
        for path in (toy.ROOT / package).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Call)
        and ast.unparse(node.func).endswith(("resolve_name", "import_module", "__import__"))
    ]
    assert names
    assert [name for name in names if not followed.match(name)] == []
    settings = {
        name
        for options in (TaskOptions, *TASKS.values())
        for name, value in vars(options).items()
        if isinstance(value, str) and value.startswith(("trainer.", "components."))
    }
    assert settings == {"implementation", "scoring"}


@pytest.mark.parametrize(("library", "counts"), [("numpy", True), ("aiohttp", False)])
def test_only_the_libraries_that_a_step_imports_count(monkeypatch, library, counts):
    before, real = digests.code_digest(TRAINER), digests._version
    assert real(library) == importlib.metadata.version(library)
    monkeypatch.setattr(digests, "_version", lambda name: "99" if name == library else real(name))
    assert (digests.code_digest(TRAINER) != before) == counts
