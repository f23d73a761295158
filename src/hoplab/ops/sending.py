"""Moving a batch to a GPU in one transfer with no wait, and results back with one."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import is_dataclass
from itertools import accumulate
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch_geometric.data import Data

_ALIGNMENT = 64
_MOST_PINNED_BYTES = 2**28  # torch keeps pinned memory, so a whole large graph goes without
T = TypeVar("T")


def send(value: T, device: torch.device | str) -> T:
    """`value` with all its tensors on `device`. Parts that are there already stay the same objects.

    It looks into lists, dicts, PyG data and dataclasses, other than those that say `stays_on_host`.
    """
    device = torch.device(device)
    if device.type == "cpu":
        return value
    found: list[Tensor] = []

    def note(tensor: Tensor) -> Tensor:
        found.append(tensor)
        return tensor

    _map_tensors(value, note, {})
    moved = _transfer(found, device)
    return _map_tensors(value, lambda tensor: moved[id(tensor)], {}) if found else value


def fetch(tensors: Sequence[Tensor]) -> list[Tensor]:
    """The tensors on the host, after one wait for all that was asked of their GPU."""
    fetched = [tensor.to("cpu", non_blocking=True) for tensor in tensors]
    if tensors[0].is_cuda:
        torch.cuda.current_stream(tensors[0].device).synchronize()
    return fetched


def _transfer(tensors: list[Tensor], device: torch.device) -> dict[int, Tensor]:
    packed = [part for part in tensors if part.layout == torch.strided and not part.requires_grad]
    starts = [0, *accumulate(-(-part.nbytes // _ALIGNMENT) * _ALIGNMENT for part in packed)]
    moved = {}

    def views(buffer: Tensor) -> list[Tensor]:
        spans = zip(packed, starts, strict=False)
        return [buffer[at : at + part.nbytes].view(part.dtype).view(part.shape) for part, at in spans]

    if 0 < starts[-1] <= _MOST_PINNED_BYTES:
        buffer = torch.empty(starts[-1], dtype=torch.uint8, pin_memory=device.type == "cuda")
        for view, part in zip(views(buffer), packed, strict=True):
            view.copy_(part)
        # Views share a version counter, so a change to one would seem to change all. `data` has its own.
        arrived = (view.data for view in views(buffer.to(device, non_blocking=True)))
        moved = dict(zip(map(id, packed), arrived, strict=True))
    return moved | {id(part): part.to(device) for part in tensors if id(part) not in moved}


def _map_tensors(value: Any, function: Callable[[Tensor], Tensor], done: dict[int, Any]) -> Any:
    if id(value) in done:
        return done[id(value)]
    if isinstance(value, Tensor):
        result: Any = function(value) if value.is_cpu else value
    else:
        parts = _parts_of(value)
        mapped = {key: _map_tensors(part, function, done) for key, part in parts.items()}
        result = value if all(mapped[key] is parts[key] for key in parts) else _rebuilt(value, mapped)
    done[id(value)] = result
    return result


def _parts_of(value: Any) -> dict[Any, Any]:
    if type(value) in (list, tuple):
        return dict(enumerate(value))
    if isinstance(value, dict | Data):
        return dict(value.items())
    return vars(value) if is_dataclass(value) and not getattr(value, "stays_on_host", False) else {}


def _rebuilt(value: Any, parts: dict[Any, Any]) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(parts.values())
    result = copy.copy(value)
    (result if isinstance(value, dict | Data) else vars(result)).update(parts)
    return result
