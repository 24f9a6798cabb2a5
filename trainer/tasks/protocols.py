"""What only some tasks need. A task opts in by defining a protocol's members.

The code that uses a protocol asks `implements(task, protocol)` first.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeGuard, TypeVar

import numpy as np
import tensorflow as tf

from schemas.artifacts.index import IndexDescription
from schemas.artifacts.manifests import WarmStart
from schemas.roles import Role
from trainer.io.analysis import Columns
from trainer.io.batches import Batch, Features
from trainer.layers.core import Part
from trainer.tasks.hook_defaults import HookDefaults

if TYPE_CHECKING:
    from trainer.encoders.pretrained import Pretrained

Outputs = Mapping[str, tf.Tensor]
Hooks = TypeVar("Hooks")


def implements(task: object, protocol: Callable[..., Hooks]) -> TypeGuard[Hooks]:
    """Returns whether the task defines any member of `protocol`. `HookDefaults` fills the rest."""
    members = {*vars(protocol), *inspect.get_annotations(protocol)}
    owners = [task, *(kind for kind in type(task).__mro__ if kind is not HookDefaults)]
    return any(name in vars(owner) for owner in owners for name in members if name[0] != "_")


# Building records


class WarnsAboutRows(Protocol):
    def caveats(self, columns: Columns) -> Mapping[str, tf.Tensor]:
        """Returns a mask of the rows for each warning, whose text follows "12 of 300 rows".

        `{rows}` in that text is replaced by the files and lines of the first few.
        """


class SizesRecordBatches(Protocol):
    rows_at_once: int
    """The most rows that one call of `records` gets."""
    bytes_at_once: int
    """About how much raw data one call of `records` gets."""


class ReadsAddedColumns(Protocol):
    added: Sequence[Role]
    """The columns that `records` reads which a step added, and the user's files do not have."""


# Training


class VariesBatches(Protocol):
    def vary(self, features: Features, seed: tf.Tensor) -> Features:
        """Returns an augmented training batch. `seed` differs at each step."""


class CarriesState(Protocol):
    """Passes a recurrent state from each record to the next, for truncated backpropagation."""

    carried_size: int
    """The state's width. `forward` reads `batch["carried"]`, and outputs the next as `carried`."""


class CouplesRows(Protocol):
    """Has a loss that reads other rows' outputs, such as in-batch negatives."""

    couples_rows: bool
    """Whether it does under these options. If so, accumulation runs each micro-batch twice."""

    def shared(self, batch: Batch, outputs: Outputs) -> Outputs:
        """Returns tensors that `losses` finds among its outputs, concatenated over all devices.

        Rows of zeros may lie between those of two devices.
        """


class Imitates(Protocol):
    """Can learn from a teacher."""

    def imitation(self, taught: tf.Tensor, outputs: Outputs, temperature: float) -> tf.Tensor:
        """Returns each row's loss against `taught`, the teacher's output `options.imitated`."""


class CountsWords(Protocol):
    def count_words(self, batch: Batch) -> int:
        """Returns the number of words in the batch, so that training reports words a second."""


class SizesValidationBatches(Protocol):
    def validation_batch(self, batch_size: int) -> int:
        """Returns the batch size of validation, given that of training."""


class PreparesTraining(Protocol):
    def prepare_training(self, variables: Mapping[str, tf.Variable], start: WarmStart) -> None:
        """Adjusts the trainable variables after `warm_start`, unless there are no steps to take."""


class LinearFit(NamedTuple):
    variables: Mapping[str, np.ndarray]
    """The fitted values, by the names of the network's variables."""
    inverse_penalty: float
    """The regularisation that was chosen, as scikit-learn's `C`."""


class StartsFromLinearFit(Protocol):
    """Fits a linear classifier to frozen vectors, which gradient descent then refines."""

    has_linear_fit: bool
    """Whether it does under these options. If so, `forward` outputs the vectors as `pooled`."""

    def fit_linear(
        self, pooled: np.ndarray, observed: np.ndarray, weights: np.ndarray
    ) -> LinearFit:
        """Fits to a sample's vectors, given what its metrics observe and the rows' weights."""


class Guessing(NamedTuple):
    labels: Sequence[str]
    domains: Sequence[str]
    """The domains' names, in the order of the records' field `domain`."""
    is_enabled: bool
    """If not, no label is guessed, and the unlabelled rows are left out."""
    same_shares: bool
    """Whether each domain is taken to have the labelled rows' share of each label."""


class SelfTrains(Protocol):
    """Learns the labelled rows first, and then the others too, with labels that it has guessed."""

    guessing: Guessing | None
    """None if the loss reads the unlabelled rows itself. Records need `input`, `label` and
    `domain`, and `forward` outputs `logits`."""


# Exporting


class HasFrozenNetwork(Protocol):
    frozen: Part | None
    """Variables that are exported but never trained, such as a network that `encode` uses."""


class FitsExport(Protocol):
    def fit_export(self, validate: Callable[[], np.ndarray | None]) -> None:
        """Fits what the export needs besides weights, and describes that in `self.calibration`.

        `validate` runs the network on the validation records, and returns what the task's metrics
        observe of them, or None if there are none.
        """


class HasIndex(Protocol):
    index_description: IndexDescription
    """What the export's manifest says of the corpus that it searches."""
    index_variables: Mapping[str, tf.Variable]
    """What is exported besides the network: the corpus, and any reranker."""


class HasYardstick(Protocol):
    @property
    def yardstick(self) -> dict[str, str]:
        """Whatever must be equal in two versions for their metrics to be comparable, by name."""


class ExportsEncoder(Protocol):
    def as_encoder(self) -> "Pretrained | None":
        """Describes the trained network, so that another spec can start from its export."""
