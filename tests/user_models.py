"""Models, tasks and callbacks as users write them for plain PyG and Lightning."""

import pytorch_lightning as pl
import torch
import torch.nn.functional as F
from torch import nn
from torch_geometric.nn import GCNConv, GINEConv, SAGEConv, global_mean_pool

from hoplab.models import Layer
from hoplab.tasks import GraphTask, NodeTask


class Net(nn.Module):
    def __init__(self, in_channels, out_channels, hidden_channels=16):
        super().__init__()
        self.first, self.second = (
            GCNConv(in_channels, hidden_channels),
            GCNConv(hidden_channels, out_channels),
        )

    def forward(self, x, edge_index):
        return self.second(self.first(x, edge_index).relu(), edge_index)


class LazyNet(nn.Module):
    num_hops = 2

    def __init__(self, out_channels):
        super().__init__()
        self.first, self.second = SAGEConv(-1, 16), SAGEConv(-1, out_channels)

    def forward(self, x, edge_index):
        return self.second(self.first(x, edge_index).relu(), edge_index)


class MoleculeNet(nn.Module):
    """It embeds integer codes, assigns to its batch, and pools."""

    def __init__(self, num_classes):
        super().__init__()
        self.atoms, self.bonds = nn.Embedding(4, 8), nn.Embedding(3, 8)
        self.conv, self.out = GINEConv(nn.Linear(8, 8)), nn.Linear(8 + 3, num_classes)

    def forward(self, data):
        data.x = self.conv(self.atoms(data.x), data.edge_index, self.bonds(data.edge_attr)).relu()
        return self.out(global_mean_pool(torch.cat([data.x, data.pos], 1), data.batch))


class Spy(nn.Module):
    """Keeps what it is called with."""

    seen = []  # noqa: RUF012

    def __init__(self, out_channels):
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(out_channels))

    def forward(self, data):
        Spy.seen.append(data)
        return self.bias.expand(data.num_nodes, -1)


class MatrixNet(nn.Module):
    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.linear = nn.Linear(in_channels, out_channels)

    def forward(self, x, adj_t):
        return adj_t @ self.linear(x)


class Centred(Layer):
    """It reads every node of its graph, and ends in a function that saves its output."""

    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.linear = nn.LazyLinear(out_channels)

    def forward(self, x, adjacency, batch, pos):
        centred = torch.cat([x - global_mean_pool(x, batch)[batch], pos], 1)
        return (adjacency @ self.linear(centred)).tanh()


class NodeUpdate(nn.Module):
    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.conv = SAGEConv(in_channels, out_channels)

    def forward(self, x, edge_index, edge_attr, u, batch):
        return self.conv(x, edge_index)


class Variational(nn.Module):
    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.mean, self.spread = GCNConv(in_channels, out_channels), GCNConv(in_channels, out_channels)

    def forward(self, x, edge_index, edge_weight=None):
        return self.mean(x, edge_index, edge_weight), self.spread(x, edge_index, edge_weight)


def summary(z, *arguments, **options):
    return z.mean(0)


def corruption(x, edge_index, **options):
    return x.flip(0), edge_index


def logit_size(outputs, power=2):
    return outputs.abs().pow(power).mean()


class SmoothTask(NodeTask):
    def summed_loss(self, logits, y):
        return F.cross_entropy(logits, y, label_smoothing=0.1, reduction="sum")


class LoggingTask(GraphTask):
    """Its hooks do not call super(), as in a plain LightningModule."""

    def training_step(self, batch, batch_idx):
        self.log("by_step", float(batch_idx))
        self.log("graphs", float(len(batch.y)), on_step=False, on_epoch=True)
        return super().training_step(batch, batch_idx)

    def on_train_epoch_end(self):
        self.log("twice", 2.0 * self.current_epoch)

    def on_validation_epoch_end(self):
        self.log("val/distance", abs(self.current_epoch - 3.0))

    def on_test_epoch_end(self):
        self.log("answer", 42.0)


class Watcher(pl.Callback):
    """Keeps the weights of each validation and of the test, and the rate of each step."""

    def __init__(self):
        Watcher.validated, Watcher.rates = [], []

    def on_validation_batch_end(self, trainer, module, *arguments):
        Watcher.validated.append({key: value.clone() for key, value in module.state_dict().items()})

    def on_test_start(self, trainer, module):
        Watcher.tested = {key: value.clone() for key, value in module.state_dict().items()}

    def on_before_optimizer_step(self, trainer, module, optimizer):
        Watcher.rates.append(optimizer.param_groups[0]["lr"])
