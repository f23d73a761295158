"""The usual way to do hoplab's job: Hydra, Lightning, PyG and W&B, each used as its documentation shows."""

import hydra
import pytorch_lightning as pl
import torch
import torch.nn.functional as F
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig
from pytorch_lightning.callbacks import ModelCheckpoint
from pytorch_lightning.loggers import WandbLogger
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.datasets import Planetoid
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GATConv, GCNConv, SAGEConv
from torch_geometric.transforms import NormalizeFeatures
from torchmetrics.functional.classification import multiclass_accuracy

ConfigStore.instance().store(
    "plain", {"model": "gcn", "data": "Cora", "root": "???", "seed": 0, "epochs": 200}
)


class Model(pl.LightningModule):
    """The layers of hoplab's defaults for citation graphs."""

    def __init__(self, kind: str, features: int, classes: int) -> None:
        super().__init__()
        self.classes, self.act, self.dropout = classes, *((F.elu, 0.6) if kind == "gat" else (F.relu, 0.8))
        if kind == "gat":
            self.first, self.second = GATConv(features, 8, 8, dropout=0.3), GATConv(64, classes, dropout=0.3)
        else:
            layer = {"gcn": GCNConv, "sage": SAGEConv}[kind]
            self.first, self.second = layer(features, 64), layer(64, classes)

    def step(self, data: Data, stage: str) -> Tensor:
        x = self.act(self.first(F.dropout(data.x, self.dropout, self.training), data.edge_index))
        mask = data[f"{stage}_mask"]
        logits = self.second(F.dropout(x, self.dropout, self.training), data.edge_index)[mask]
        loss = F.cross_entropy(logits, data.y[mask])
        accuracy = multiclass_accuracy(logits, data.y[mask], self.classes, average="micro")
        self.log_dict({f"{stage}/loss": loss, f"{stage}/acc": accuracy}, batch_size=1)
        return loss

    def training_step(self, data: Data) -> Tensor:
        return self.step(data, "train")

    def validation_step(self, data: Data) -> None:
        self.step(data, "val")

    def test_step(self, data: Data) -> None:
        self.step(data, "test")

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), 0.01, weight_decay=5e-4)


@hydra.main(config_name="plain", version_base="1.3")
def main(config: DictConfig) -> None:
    pl.seed_everything(config.seed)
    dataset = Planetoid(config.root, config.data, pre_transform=NormalizeFeatures())
    loader, folder = DataLoader(dataset), HydraConfig.get().runtime.output_dir
    logger = WandbLogger(save_dir=folder, offline=True)
    checkpoints = ModelCheckpoint(folder, monitor="val/acc", mode="max", save_last=True)
    trainer = pl.Trainer(max_epochs=config.epochs, devices=1, logger=logger, callbacks=[checkpoints])
    trainer.fit(Model(config.model, dataset.num_features, dataset.num_classes), loader, loader)
    trainer.test(dataloaders=loader, ckpt_path="best")
    logger.experiment.finish()


if __name__ == "__main__":
    main()
