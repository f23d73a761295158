"""A step on a GPU never waits for it. Meta tensors stand in: they have no values, so any wait fails."""

import threading
import warnings
from collections import Counter

import pytest
import torch
from graphs import DEVICES, paths, ring
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import hoplab
from hoplab.data.loaders.epochs import prefetched
from hoplab.data.loaders.loader import Loader
from hoplab.ops import Adjacency, send
from hoplab.runs.job import Job
from hoplab.training.assemble import build_task

GRAPHS, SAMPLED = "data=generated-graphs data.batch_size=32", "data.fanout=[3,3] data.batch_size=32"
PYG = "model._target_=torch_geometric.nn.SAGEConv"
# The most calls on the device and transfers to it in a step, with its batch.
STEPS = {
    "model=gcn": (25, 0),
    "model=gat model.attention_dropout=0.5": (175, 0),
    "model=gatv2": (175, 0),
    "model=sage model.aggr=pool model.norm=batch": (85, 0),
    "model=gn": (175, 0),
    "model=gcn task.class_weight=balanced": (25, 1),
    "model=sage data.derived=[structure,labels]": (250, 2),
    "model=gcn task=link": (105, 0),
    "model=gcn task=embed": (80, 1),
    f"model=gcn {GRAPHS}": (100, 3),
    f"model=gat {GRAPHS} task.pooling=max": (280, 3),
    "model=gn data=generated-edges data.batch_size=32": (340, 3),
    f"model=sage {SAMPLED}": (60, 1),
    f"model=gat {SAMPLED} task=link": (260, 2),
    f"{PYG} {GRAPHS}": (110, 1),
}


class Calls(TorchDispatchMode):
    """Counts the calls that would launch something on the device, and the copies to it."""

    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        if not function.is_view and any(getattr(part, "is_meta", False) for part in tree_leaves(result)):
            if any(torch.is_tensor(part) and part.is_cpu and part.dim() for part in tree_leaves(args)):
                assert (kwargs or {}).get("non_blocking"), f"{function} would wait for its copy"
                self.counts["transfers"] += 1
            else:
                self.counts["calls"] += 1
        return result


def second_step(*overrides, data=None):
    task = build_task(Job(hoplab.compose(*overrides, *["data=python"] * (data is not None)), data=data))
    batches = task.to("meta").batches("train")
    for _ in range(2):  # the first builds what is kept
        batches_now = iter(batches)
        with Calls() if _ else torch.enable_grad() as calls:
            batch = next(batches_now)
            task.summed_loss(task(batch), batch.y).backward()
    return calls.counts


@pytest.mark.parametrize("options", STEPS)
def test_a_step_never_waits(options):
    counts, (calls, transfers) = second_step(*options.split()), STEPS[options]
    assert 0 < counts["calls"] <= calls and counts["transfers"] <= transfers, counts


@pytest.mark.parametrize("y", [torch.rand(120) * 9, torch.rand(120, 3).round(), torch.rand(120, 2) * 9])
def test_no_target_waits(y):
    y = y.clone()
    y.view(120, -1)[::7, 1:] = torch.nan
    assert second_step(data=ring(y=y))["transfers"] == 0


def test_sparse_features_of_a_collection_are_cut_on_the_device():
    data = paths(x=lambda graph: torch.eye(300)[: graph.num_nodes])
    assert second_step("task=graph", "data.batch_size=8", data=data)["transfers"] <= 4


@pytest.mark.parametrize("options", [f"model=gat {GRAPHS}", f"model=sage {SAMPLED}"])
def test_data_that_does_not_fit_comes_in_one_transfer(monkeypatch, options):
    monkeypatch.setattr(Loader, "has_room_for", lambda *_: False)
    assert second_step(*options.split())["transfers"] == 1


@pytest.mark.parametrize("device", ["meta", *DEVICES[1:]])
def test_sending_keeps_shapes_types_and_what_is_shared(device):
    block = Adjacency.listed(ring().edge_index, None, 120, torch.rand(240, 3).double())
    block.constant_input = x = torch.rand(120, 5)
    given = {"x": x, "blocks": [block, block], "data": ring(flag=torch.rand(7) > 0.5, nothing=torch.ones(0))}
    sent = send(given, device)
    assert sent["blocks"][0] is sent["blocks"][1] and sent["blocks"][0].constant_input is sent["x"]
    assert send(sent, device) is sent and block.values.is_cpu and given["data"].x.is_cpu
    pairs = [(sent["blocks"][0].edge_attr, block.edge_attr)]
    for moved, original in pairs + [(sent["data"][key], value) for key, value in given["data"]]:
        assert (moved.device.type, moved.dtype, moved.shape) == (device, original.dtype, original.shape)
        assert moved.is_meta or moved.cpu().equal(original)


def test_the_next_batch_is_made_during_a_step():
    made = [threading.Event() for _ in range(3)]

    def batches():
        for number, event in enumerate(made):
            event.set()
            yield number
        raise KeyError

    coming = prefetched(batches(), lambda: None)
    assert next(coming) == 0 and made[1].wait(60) and not made[2].is_set()
    assert [next(coming), next(coming)] == [1, 2]
    with pytest.raises(KeyError):
        next(coming)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("options", STEPS)
def test_an_epoch_on_a_gpu_waits_once(train, options):
    def waits(epochs):
        torch.cuda.set_sync_debug_mode("warn")
        try:
            with warnings.catch_warnings(record=True, action="always") as caught:
                train(
                    *options.split(),
                    f"trainer.max_epochs={epochs}",
                    "trainer=gpu",
                    "checkpoint.every_seconds=999",
                )
        finally:
            torch.cuda.set_sync_debug_mode("default")
        return Counter(f"{w.filename}:{w.lineno}" for w in caught if "synchronizing" in str(w.message))

    more = waits(5) - waits(2)
    if "fanout" not in options:  # layer-wise validation cuts its chunks on the host
        assert more.total() <= 3, more


def test_an_epoch_reads_values_in_one_place(train, monkeypatch):
    fetches = []
    monkeypatch.setattr("hoplab.tasks.task.fetch", lambda parts: fetches.append(parts) or parts)
    train(*GRAPHS.split(), "test=false", "trainer.max_epochs=3")
    assert len(fetches) == 3
