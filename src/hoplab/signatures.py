"""Calling what a config names, with errors in the config's own terms."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from inspect import Parameter, Signature, signature
from typing import Any, TypeVar

from hoplab.errors import HoplabError, unknown

T = TypeVar("T")


def call_with_options(
    function: Callable[..., T],
    options: Mapping[str, Any],
    group: str,
    offered: Mapping[str, Any] | None = None,
) -> T:
    """Call `function` with the user's `options`, and with those of `offered` that it has an argument for."""
    parameters = _signature(function).parameters.values()
    named = {
        spec.name: spec for spec in parameters if spec.kind not in (spec.VAR_POSITIONAL, spec.VAR_KEYWORD)
    }
    filled = {name: value for name, value in (offered or {}).items() if name in named}
    title = getattr(getattr(function, "func", function), "__name__", group)
    if not takes_any_keyword(parameters):
        for name in options:
            if name not in named:
                choices = [f"{group}.{other}" for other in named if other not in filled]
                raise unknown(f"option of {title}", f"{group}.{name}", choices or ["(it has none)"])
    arguments = {**filled, **options}
    for name, spec in named.items():
        if spec.default is spec.empty and name not in arguments:
            raise HoplabError(f"{title} needs '{name}'. Add +{group}.{name}=VALUE.")
    return function(**arguments)


def takes_any_keyword(parameters: Iterable[Parameter]) -> bool:
    return any(spec.kind is spec.VAR_KEYWORD for spec in parameters)


def _signature(function: Callable[..., Any]) -> Signature:
    """A class such as torchmetrics' `Accuracy` takes its arguments in `__new__`."""
    if isinstance(function, type) and "__new__" in vars(function):
        return signature(partial(function.__new__, function))
    return signature(function)
