"""A task implements an optional protocol by defining its members."""

import inspect
from typing import Protocol

import pytest

from schemas.errors import InputError
from tests.task_cases import CASES
from tests.toy import ROOT
from tests.trainer.stand_ins import of_case
from trainer.tasks import protocols
from trainer.tasks.classify import Classify
from trainer.tasks.distillation import with_distillation
from trainer.tasks.protocols import implements

PROTOCOLS = {
    name: kind
    for name, kind in inspect.getmembers(protocols, inspect.isclass)
    if kind.__module__ == protocols.__name__ and Protocol in kind.__bases__
}
USERS = {
    "CarriesState": {"lstm_lm"},
    "CountsWords": {"lstm_lm"},
    "CouplesRows": {"confidence", "retrieve"},
    "VariesBatches": {"pretrain"},
    "SizesRecordBatches": {"pretrain", "multimodal"},
    "SizesValidationBatches": {"rerank", "retrieve"},
    "HasFrozenNetwork": {"evidence", "stored_evidence", "regress"},
    "PreparesTraining": {"regress"},
    "StartsFromLinearFit": {"evidence", "stored_evidence"},
    "SelfTrains": {"domain_adapt"},
    "ReadsAddedColumns": set(),
}


@pytest.mark.parametrize("name", CASES)
def test_each_task_implements_the_protocols_that_it_needs(name, tmp_path):
    task, _ = of_case(name, tmp_path)
    found = {own for own in USERS if implements(task, PROTOCOLS[own])}
    assert found == {own for own, users in USERS.items() if name in users}
    assert implements(task, protocols.Imitates) or not task.options.imitated


def test_a_task_with_its_own_encode_explains_only_if_it_says_so(tmp_path):
    class Mixin:
        def encode(self, columns):
            return super().encode(columns)

    class Silent(Mixin, Classify):
        pass

    class Declaring(Silent):
        can_explain = True

    task, _ = of_case("classify", tmp_path)
    kinds = (Classify, Silent, Declaring)
    explains = ["explain" in kind(task.options, task.context).signatures() for kind in kinds]
    assert explains == [True, False, True]


def test_a_task_without_an_imitation_loss_refuses_a_teacher(tmp_path):
    task, _ = of_case("own", tmp_path)
    with pytest.raises(InputError, match=r"train\.teacher: this task has no `imitation`"):
        with_distillation(type(task))(task.options, task.context)


def test_the_manual_lists_every_protocol():
    manual = (ROOT / "docs/guides/own-tasks.md").read_text()
    assert [name for name in PROTOCOLS if f"| `{name}` |" not in manual] == []
