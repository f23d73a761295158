import csv

import pytest
import pytorch_lightning as pl
import torch

from hoplab.models import Encoder

LINKS = ["task=link", "data=generated-nodes", "data.num_nodes=200", "data.num_edges=1000", "test=false"]


class HalvesWeightsToValidate(pl.Callback):
    """It goes through `.data`, so autograd does not notice."""

    def on_validation_start(self, trainer, task):
        for weight in task.parameters():
            weight.data.mul_(0.5)

    def on_validation_end(self, trainer, task):
        for weight in task.parameters():
            weight.data.mul_(2)


class ClampsWeights(pl.Callback):
    def on_train_epoch_start(self, trainer, task):
        with torch.no_grad():
            for weight in task.parameters():
                weight.clamp_(-100, 100)


def losses(run):
    with (run.folder / "history.csv").open() as file:
        return [float(row[name] or 0) for row in csv.DictReader(file) for name in ("train/loss", "val/loss")]


def calling(callback):
    return [f"+trainer.callbacks=[{{_target_:{__name__}.{callback.__name__}}}]"]


@pytest.mark.parametrize(
    ("overrides", "expected_passes"),
    [
        (["model=gcn"], 7),
        (["model=gat"], 7),
        (["model=sage", "trainer.check_val_every_n_epoch=2"], 7),
        (["model.dropout=0.5"], 12),
        (["model.norm=batch"], 12),
        (calling(HalvesWeightsToValidate), 12),
        (calling(ClampsWeights), 12),
    ],
)
def test_a_shared_pass_saves_work_and_changes_no_loss(train, monkeypatch, overrides, expected_passes):
    passes, forward = [], Encoder.forward
    monkeypatch.setattr(Encoder, "forward", lambda *arguments: passes.append(1) or forward(*arguments))
    shared = train(*LINKS, *overrides, "trainer.max_epochs=6")
    assert len(passes) == expected_passes

    monkeypatch.setattr(Encoder, "is_pure", False)
    separate = train(*LINKS, *overrides, "trainer.max_epochs=6", f"out={shared.folder.parent}-separate")
    assert losses(shared) == pytest.approx(losses(separate), rel=1e-5)
