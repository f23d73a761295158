"""Tensors whose values are computed only if an operation needs them, so that a fused one can do without."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only


class Deferred(Tensor):
    """It acts as the dense float32 tensor that `compute` gives. `recipe` says how that is made."""

    compute: Callable[[], Tensor]
    recipe: Any
    __torch_function__: Any = torch._C._disabled_torch_function_impl

    @staticmethod
    def of(shape: tuple[int, ...], compute: Callable[[], Tensor], recipe: Any) -> "Deferred":
        tensor = Tensor._make_wrapper_subclass(
            Deferred, shape, dtype=torch.float32, device=torch.device("cpu")
        )
        tensor.compute, tensor.recipe = compute, recipe
        return tensor

    @cached_property
    def computed(self) -> Tensor:
        self.recipe = None  # from here on, the values may be changed in place
        with torch.no_grad():
            return self.compute()

    @classmethod
    def __torch_dispatch__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        args, kwargs = tree_map_only(Deferred, lambda tensor: tensor.computed, (args, kwargs or {}))
        return function(*args, **kwargs)

    def numpy(self, *, force: bool = False) -> Any:
        return self.view_as(self).numpy(force=force)

    def tolist(self) -> Any:
        return self.computed.tolist()

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        return self.computed.clone()


def recipe_of(value: Any) -> Any:
    return value.recipe if type(value) is Deferred else None
