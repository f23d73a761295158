"""Seeded losses of each model and task. A change that is meant to keep results must keep these."""

import json
from pathlib import Path

import pytest
from draws import earlier_draws
from runs_on_disk import history

from hoplab.ops.kernels import definitions_only

PINNED = json.loads(Path(__file__).with_name("pinned_losses.json").read_text())


@pytest.mark.parametrize("options", PINNED)
def test_seeded_losses(train, options):
    def losses():
        run = train(*options.split(), "trainer.max_epochs=2", "trainer.accelerator=cpu")
        last = history(run.folder)[-1]
        return [last["train/loss"], last["val/loss"], run.metrics["test/loss"]]

    with earlier_draws():
        assert losses() == pytest.approx(PINNED[options], rel=2e-3)
    with definitions_only():
        expected = losses()
    assert losses() == pytest.approx(expected, rel=2e-3)
