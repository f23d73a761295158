"""One LightningModule per task: loss and metrics around an encoder."""

from hoplab.tasks.graph import GraphTask
from hoplab.tasks.link import LinkTask
from hoplab.tasks.node import NodeTask
from hoplab.tasks.task import Task

__all__ = ["GraphTask", "LinkTask", "NodeTask", "Task"]
