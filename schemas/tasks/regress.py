"""The options of `regress`."""

from typing import ClassVar, Literal

from pydantic import PositiveFloat

from schemas import roles
from schemas.roles import Role
from schemas.tasks.base import Better, TaskOptions, register

METRICS: dict[str, Better] = {
    "mae": "lower",
    "rmse": "lower",
    "pearson": "higher",
    "spearman": "higher",
}
NUMBER = Role("label", "number", aliases=("score", "target", "rating"))


@register
class RegressOptions(TaskOptions):
    """A number for a text or a pair of texts."""

    type: Literal["regress"] = "regress"
    loss: Literal["mse", "mae", "weighted_mae"] = "mse"
    """`weighted_mae` weighs each error by the size of its target."""
    scale: PositiveFloat | None = None
    """The network learns `scale` times the centred label. By default a suitable power of ten."""

    implementation = "trainer.tasks.regress:Regress"
    roles = (roles.TEXT, roles.TEXT_PAIR, NUMBER, roles.WEIGHT, roles.ID)
    outputs = ("score",)
    metrics: ClassVar = METRICS

    @property
    def imitated(self) -> str | None:
        return "score"
