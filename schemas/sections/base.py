"""The base class of the spec's sections, and the resolution of paths relative to the spec."""

import os
import re
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationInfo,
    model_validator,
)

from schemas.errors import InputError, Problem, unknown


class Section(BaseModel):
    """A mapping in the spec. An unknown key is an error, and a key with no value is unset."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    @model_validator(mode="before")
    @classmethod
    def _mark_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        # pydantic's error for an unknown key includes its value, so replace that with our message.
        return {
            key: value if key in cls.model_fields else unknown("key", key, cls.model_fields)
            for key, value in given.items()
            if value is not None or key not in cls.model_fields
        }


def or_auto(kind: Any) -> BeforeValidator:
    """Returns a validator for `auto` or a `kind`. A union would report a bad value twice."""

    def check(given: Any, info: ValidationInfo) -> Any:
        if isinstance(given, str) and given.lower() == "auto":
            return "auto"
        return TypeAdapter(kind).validate_python(given, context=info.context)

    return BeforeValidator(check, json_schema_input_type=kind | Literal["auto"])


def is_uri(path: str) -> bool:
    return "://" in path


def why_shortened(path: str) -> str | None:
    """Returns a remedy if a path is a URI with one slash, which is what `pathlib` makes of one."""
    if not (found := re.search(r"(?i)(?:^|/)(s3|minio|gs):/([^/].*)", path)) or is_uri(path):
        return None
    return (
        f"has lost a slash, as a URI does in a `Path`. Write {found[1]}://{found[2]} as a string."
    )


def require_local(path: str | None, what: str) -> None:
    """Raises `InputError` for a URI, which would otherwise become a local folder named `s3:`."""
    if path and (is_uri(path) or why_shortened(path)):
        raise InputError(Problem(f"is a URI, but {what} stays on a disk. Name a local path.", path))


def resolve(path: str, info: ValidationInfo) -> str:
    """Expands `~` and `${NAME}`, and resolves a relative path against the spec's folder.

    Pipeline steps revalidate paths that are already resolved. They pass no folder, and the path is
    returned unchanged.
    """
    if not (context := info.context):
        return path

    def variable(match: re.Match[str]) -> str:
        name = match[1]
        if name in context.get("secrets", ()):
            raise ValueError(f"is stored with each run, so it may not hold the secret {name}.")
        if not (value := context.get("env", {}).get(name, os.environ.get(name))):
            raise ValueError(f"the environment variable {name} is not set. Set it and rerun.")
        return value

    expanded = os.path.expanduser(re.sub(r"\$\{(\w+)\}", variable, path))
    if is_uri(expanded):
        scheme, _, rest = expanded.partition("://")
        return f"{scheme.lower()}://{re.sub('/+$', '/', rest)}"
    if reason := why_shortened(expanded):
        raise ValueError(reason)
    # A path from an environment variable is relative to the working directory, not to the spec.
    anchor = os.getcwd() if path.startswith("${") else context["folder"]
    return os.path.normpath(os.path.join(anchor, expanded))


Location = Annotated[str, Field(min_length=1), AfterValidator(resolve)]


def _as_list(given: Any) -> Any:
    return [given] if isinstance(given, str) else given


ONE_OR_MANY = BeforeValidator(_as_list, json_schema_input_type=str | list[str])
Names = Annotated[list[str], ONE_OR_MANY]
