"""The types of `runtime.env` and `runtime.secrets`.

No message here repeats a value, since a mistaken one may well be a credential.
"""

import os
import re
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, ValidationError
from pydantic_core import InitErrorDetails

from schemas.errors import Problem
from schemas.sections.base import Section

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_SECRET_NAME = r"^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$"
_SECRET_KEY = r"^[-._a-zA-Z0-9]{1,253}$"
_CREDENTIAL_NAME = re.compile(
    r"(^|_)(SECRET|TOKEN|PASS|PASSPHRASE|(ACCESS|ACCOUNT|API|PRIVATE|SECRET)_?KEY(_ID)?)$"
    r"|PASSW(OR)?D$",
    re.IGNORECASE,
)
_CREDENTIAL_VALUE = re.compile(r"(^|//)[^/\s:@]*:[^/\s@]+@(?!sha256:)|PRIVATE KEY-----")
_SWITCHES = ("", "0", "1", "true", "false")
"""Values that are no credential under any name, as in `HF_HUB_DISABLE_IMPLICIT_TOKEN: 1`."""
_EXPANDED = re.compile(r"\$[${(]|\{\{|\x00")
"""Kubernetes or Argo would replace these, so a pod and a local run would get different values."""


class SecretKey(Section):
    """Where a variable's value is kept on Kubernetes."""

    name: str = Field(pattern=_SECRET_NAME)
    """The name of a Secret in the namespace of the run."""
    key: str = Field(pattern=_SECRET_KEY)
    """The key in that Secret."""


def _entries(given: Any, example: str, check: Any) -> dict[str, Any]:
    """Returns a mapping with `check` applied to each value. One without a value is left out."""
    if not isinstance(given, dict) or not all(_NAME.fullmatch(str(name)) for name in given):
        raise ValueError(f"should map the names of variables to values, as in {{{example}}}.")
    checked, errors = {}, []
    for name, value in given.items():
        try:
            if value is not None:
                checked[name] = check(name, value)
        except ValueError as error:
            context = {"error": error}
            errors.append(
                InitErrorDetails(type="value_error", loc=(name,), input=None, ctx=context)
            )
    if errors:
        raise ValidationError.from_exception_data("runtime", errors)
    return checked


def _plain_value(name: str, given: Any) -> str:
    if not isinstance(given, str | int | float):
        raise ValueError("should be one text or number. Put quotes around a value with { or [.")
    value = str(given).lower() if isinstance(given, bool) else str(given)
    is_named_so = _CREDENTIAL_NAME.search(name) and value.lower() not in _SWITCHES
    if is_named_so or _CREDENTIAL_VALUE.search(value):
        raise ValueError(
            "looks like a credential, and anyone who sees the spec or a cluster's definition can "
            "read runtime.env. Export it in your shell, and for a cluster name its Secret in "
            "runtime.secrets."
        )
    if _EXPANDED.search(value):
        raise ValueError(
            "is passed on as it is, so it may not hold ${, $(, $$ or {{. Spell it out."
        )
    return value


def _reference(name: str, given: Any) -> SecretKey:
    try:
        return SecretKey.model_validate(given)
    except ValidationError:
        raise ValueError(
            "should say where Kubernetes keeps the value, as in {name: my-secret, key: token}. "
            "Never write the value itself."
        ) from None


def plain_variables(given: Any) -> dict[str, str]:
    """Returns the variables of `runtime.env`, or raises `ValueError`."""
    return _entries(given, "AWS_DEFAULT_REGION: eu-west-1", _plain_value)


def _secret_variables(given: Any) -> dict[str, SecretKey]:
    return _entries(given, "HF_TOKEN: {name: hub, key: token}", _reference)


PlainVariables = Annotated[
    dict[str, str],
    BeforeValidator(plain_variables, json_schema_input_type=dict[str, str | float | bool]),
]
SecretVariables = Annotated[dict[str, SecretKey], BeforeValidator(_secret_variables)]


def secret_problems(names: Iterable[str]) -> list[Problem]:
    """Returns a problem for each variable of `runtime.secrets` that this process cannot use."""
    problems = []
    for name in names:
        value = os.environ.get(name)
        if not value:
            message = (
                "is not set here. Only Kubeflow Pipelines reads it from its Secret. Elsewhere, "
                "export the variable, or do without by `--set runtime.secrets=`."
            )
        elif value.endswith("\n") and value.count("\n") == 1:
            # An HTTP client would refuse such a header, and quote it in its error.
            message = "ends in a line break, as `echo` leaves one. Store the value without it."
        else:
            continue
        problems.append(Problem(message, key=("runtime", "secrets", name)))
    return problems
