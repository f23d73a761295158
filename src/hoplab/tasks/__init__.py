"""One LightningModule for each level: nodes, edges, graphs, links, and embeddings without labels."""

from hoplab.tasks.edge import EdgeTask
from hoplab.tasks.embedding import EmbedTask
from hoplab.tasks.graph import GraphTask
from hoplab.tasks.link import LinkTask
from hoplab.tasks.node import NodeTask
from hoplab.tasks.supervised import SupervisedTask
from hoplab.tasks.task import Task

__all__ = ["EdgeTask", "EmbedTask", "GraphTask", "LinkTask", "NodeTask", "SupervisedTask", "Task"]
