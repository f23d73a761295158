"""Second derivatives of an operator whose kernels give only the first."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor


def gradients_by_definition(
    definition: Callable[..., Tensor], inputs: Sequence[Tensor | None], options: Sequence[Any], grad: Tensor
) -> tuple[Tensor | None, ...]:
    """What `backward` returns for `definition(*inputs, *options)`, with a graph of its own."""
    # One input may have been computed from another. A view of each keeps that path out of its gradient.
    views = [part.view_as(part) if part is not None and part.requires_grad else part for part in inputs]
    wanted = [place for place, part in enumerate(views) if part is not None and part.requires_grad]
    leaves: list[Any] = [views[place] for place in wanted]
    found = torch.autograd.grad(definition(*views, *options), leaves, grad, create_graph=True)
    by_place = dict(zip(wanted, found, strict=True))
    return tuple(by_place.get(place) for place in range(len(inputs) + len(options)))
