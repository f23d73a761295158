"""What batching needs to know about an encoder."""

from typing import Protocol

from hoplab.data.graph import Graph
from hoplab.ops import Adjacency


class Reader(Protocol):
    @property
    def num_layers(self) -> int: ...

    @property
    def can_sample(self) -> bool: ...

    @property
    def is_pure(self) -> bool: ...

    @property
    def is_plain(self) -> bool: ...

    @property
    def skips_unused_sources(self) -> bool: ...

    def connect(self, graph: Graph) -> Adjacency: ...

    def is_local(self, training: bool) -> bool: ...
