"""Lightning's parts work as in any Lightning project."""

import copy
import csv
import math

import pytest
import pytorch_lightning as pl
import torch
import torch.nn.functional as F
from graphs import paths, ring
from runs_on_disk import history, weights
from sklearn import metrics
from torch_geometric.loader import DataLoader
from user_models import Net, Watcher

import hoplab
from hoplab.errors import HoplabError

WATCHER = "{_target_:user_models.Watcher}"
GRAPHS = ["data=generated-graphs", "data.num_graphs=50", "data.num_nodes=8", "data.batch_size=16"]  # 3 steps


def callbacks(*entries):
    named = (
        text if text[0] == "{" else f"{{_target_:pytorch_lightning.callbacks.{text}}}" for text in entries
    )
    return f"+trainer.callbacks=[{','.join(named)}]"


class PlainModule(pl.LightningModule):
    def __init__(self, model):
        super().__init__()
        self.model, self.losses = model, {"train": [], "val": []}

    def step(self, data, stage):
        mask = data[f"{stage}_mask"]
        loss = F.cross_entropy(self.model(data.x, data.edge_index)[mask], data.y[mask])
        self.losses[stage].append(loss.item())
        return loss

    def training_step(self, data, index):
        return self.step(data, "train")

    def validation_step(self, data, index):
        self.step(data, "val")

    def configure_optimizers(self):
        optimizer = torch.optim.Adam(self.parameters(), lr=0.01, weight_decay=1e-3)
        return [optimizer], [torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 30)]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("averaged", [False, True])
def test_a_plain_lightning_script_and_hoplab_give_the_same_losses(train, averaged):
    place = torch.arange(120) % 5
    data, model = ring(train_mask=place < 3, val_mask=place == 3, test_mask=place == 4), Net(6, 3)
    plain, loader = PlainModule(copy.deepcopy(model)), DataLoader([data])
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    averaging = [pl.callbacks.EMAWeightAveraging(decay=0.8)] if averaged else []
    pl.Trainer(accelerator="cpu", max_epochs=30, num_sanity_val_steps=0, callbacks=averaging, **quiet).fit(
        plain, loader, loader
    )

    options = [
        "optimizer.weight_decay=1e-3",
        "scheduler=cosine",
        "trainer.max_epochs=30",
        "trainer.accelerator=cpu",
    ]
    run = train(
        *options, *([callbacks("EMAWeightAveraging,decay:0.8")] if averaged else []), data=data, model=model
    )
    for stage, losses in plain.losses.items():
        assert [row[f"{stage}/loss"] for row in history(run.folder)] == pytest.approx(losses, rel=1e-5)


def test_what_a_task_logs_reaches_the_history_the_record_and_other_loggers(train, tmp_path):
    logger = f"+trainer.logger={{_target_:pytorch_lightning.loggers.CSVLogger,save_dir:'{tmp_path}'}}"
    chosen = [
        "early_stopping.monitor=val/distance",
        "early_stopping.mode=min",
        "trainer.check_val_every_n_epoch=2",
    ]
    run = train(*GRAPHS, "task._target_=user_models.LoggingTask", logger, *chosen, "trainer.max_epochs=6")
    rows = history(run.folder)
    assert [(row["by_step"], row["twice"]) for row in rows] == [(1, 2 * epoch) for epoch in range(6)]
    assert rows[0]["graphs"] == pytest.approx((16 * 16 * 2 + 8 * 8) / 40)  # weighed by graphs, not nodes
    assert [row.get("val/distance") for row in rows] == [None, 2, None, 0, None, 2]
    assert (run.record.best_epoch, run.metrics["val/distance"], run.metrics["test/answer"]) == (3, 0, 42)
    with next(tmp_path.glob("lightning_logs/*/metrics.csv")).open() as file:
        logged = list(csv.DictReader(file))
    for name in ("train/loss", "val/acc", "twice"):
        expected = [row[name] for row in rows if name in row]
        assert [float(row[name]) for row in logged if row[name]] == pytest.approx(expected)


def test_what_is_logged_reaches_wandb(train, monkeypatch):
    sent = []
    monkeypatch.setattr("hoplab.training.tracking.Tracker.log", lambda _, row: sent.append(row))
    train(*GRAPHS, "task._target_=user_models.LoggingTask", callbacks("LearningRateMonitor"))
    assert [(row["epoch"], row["twice"], row["lr-Adam"]) for row in sent] == [
        (n, 2 * n, 0.003) for n in range(5)
    ]


def test_lightnings_checkpoint_early_stopping_and_profiler(train):
    stock = callbacks(
        "ModelCheckpoint,monitor:val/loss", "EarlyStopping,monitor:val/loss,patience:2,min_delta:9"
    )
    profiler = "+trainer.profiler={_target_:pytorch_lightning.profilers.SimpleProfiler,filename:times}"
    run = train(stock, profiler, "trainer.max_epochs=20", "early_stopping.monitor=val/loss")
    (kept,) = run.folder.glob("checkpoints/*.ckpt")
    assert run.record.epochs == 3 == torch.load(run.folder / "last.ckpt")["epoch"] + 1
    torch.testing.assert_close(torch.load(kept)["state_dict"], weights(run.folder, "best.ckpt"))
    assert "training_step" in (run.folder / "fit-times.txt").read_text()


@pytest.mark.parametrize("averaging", ["EMAWeightAveraging,decay:0.9", "WeightAveraging"])
def test_the_weights_that_are_kept_and_tested_are_those_that_were_validated(train, averaging):
    noise = ring(y=torch.arange(120) // 7 % 3)
    run = train(callbacks(averaging, WATCHER), "trainer.max_epochs=30", "optimizer.lr=0.2", data=noise)
    validated = Watcher.validated[run.record.best_epoch]
    assert run.record.best_epoch < 29
    for kept in (Watcher.tested, weights(run.folder, "best.ckpt")):
        torch.testing.assert_close(kept, validated, rtol=0, atol=0)


@pytest.mark.parametrize("norm", ["null", "batch"])
def test_swas_average_is_validated_kept_and_tested(train, norm):
    swa = callbacks("StochasticWeightAveraging,swa_lrs:0.01,swa_epoch_start:0.5", WATCHER)
    run = train(
        "model=gcn",
        swa,
        f"model.norm={norm}",
        "trainer.max_epochs=12",
        "early_stopping.patience=1",
        data=ring(),
    )
    name = "encoder.layers.0.lin.weight"
    # It averages the weights with which each epoch begins.
    average = torch.stack([state[name] for state in Watcher.validated[4:11]]).mean(0)
    for kept in (Watcher.tested, weights(run.folder, "best.ckpt")):
        torch.testing.assert_close(kept[name], average)
    assert hoplab.load(run).evaluate()["val"]["loss"] == pytest.approx(run.metrics["val/loss"], abs=1e-6)


@pytest.mark.parametrize(
    "options",
    [
        [callbacks("EMAWeightAveraging,decay:0.9", "EarlyStopping,monitor:val/loss,patience:50")],
        ["scheduler=step", "scheduler.step_size=2", "scheduler.interval=step", "scheduler.warmup=4"],
        ["scheduler=plateau", "scheduler.patience=0", "scheduler.warmup=2", "trainer.max_steps=100"],
        ["trainer.accumulate_grad_batches=2", "+trainer.val_check_interval=2"],
    ],
    ids=["EMA", "warm-up", "plateau", "accumulation"],
)
def test_a_resumed_run_has_the_state_of_every_part(train, options):
    whole, begun = (train(*GRAPHS, "model.dropout=0.3", *options, f"trainer.max_epochs={n}") for n in (6, 3))
    resumed = hoplab.train(f"resume={begun.folder}", "trainer.max_epochs=6")
    assert history(resumed.folder) == history(whole.folder)
    for name in ("last.ckpt", "best.ckpt"):
        torch.testing.assert_close(weights(resumed.folder, name), weights(whole.folder, name), rtol=0, atol=0)


@pytest.mark.parametrize(("size", "count"), [(22, 3), (32, 3), (33, 8), (65, 2)])
def test_accumulated_batches_give_the_step_of_one_that_holds_them_all(train, size, count):
    options = ["model=gcn", "optimizer=sgd", "trainer.max_epochs=1", "data.fractions=[0.6,0.2,0.2]"]
    whole = train(*options, "data.batch_size=66", data=paths(110))
    parts = train(
        *options, f"data.batch_size={size}", f"trainer.accumulate_grad_batches={count}", data=paths(110)
    )
    torch.testing.assert_close(weights(parts.folder), weights(whole.folder))
    assert history(parts.folder)[0] == pytest.approx(history(whole.folder)[0], rel=1e-5)


def test_a_warm_up_and_a_cosine_by_step_fill_the_run(train):
    options = ["scheduler=cosine", "scheduler.interval=step", "scheduler.warmup=3", "optimizer.lr=0.04"]
    train(*GRAPHS, *options, callbacks(WATCHER))
    cosine = [0.02 * (1 + math.cos(math.pi * step / 12)) for step in range(12)]
    assert Watcher.rates == pytest.approx([0.01, 0.02, 0.03, *cosine])
    train("+scheduler.warmup=1", callbacks(WATCHER))
    assert Watcher.rates == pytest.approx([0.005, 0.01, 0.01, 0.01, 0.01])


@pytest.mark.parametrize("length", ["", ",epochs:5,steps_per_epoch:3"])
def test_one_cycle_runs_its_whole_cycle(train, length):
    cycle = f"+scheduler={{_target_:torch.optim.lr_scheduler.OneCycleLR,max_lr:0.1{length}}}"
    train(*GRAPHS, cycle, callbacks(WATCHER))
    optimizer = torch.optim.Adam([torch.zeros(1)])
    reference, rates = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.1, 15), []
    for _ in range(15):
        rates += reference.get_last_lr()
        optimizer.step()
        reference.step()
    assert Watcher.rates == pytest.approx(rates)


def test_patience_that_ran_out_before_min_epochs_ends_nothing(train):
    late = "+scheduler={_target_:torch.optim.lr_scheduler.ConstantLR,factor:1e-20,total_iters:8}"
    options = ["early_stopping.patience=5", "early_stopping.monitor=val/loss", "trainer.max_epochs=25"]
    assert train("model=gcn", late, *options, "trainer.min_epochs=15", data=ring()).record.epochs == 25
    assert train("model=gcn", late, *options, "trainer.min_epochs=7", data=ring()).record.epochs == 7


@pytest.mark.parametrize("end", ["trainer.max_epochs=5", "trainer.max_steps=13"])
def test_the_last_weights_are_validated_even_between_two_validations(train, end):
    options = ["trainer.check_val_every_n_epoch=3", "early_stopping.monitor=val/loss", "optimizer.lr=0.001"]
    run = train(*GRAPHS, end, *options)
    assert run.record.best_epoch == 4 and history(run.folder)[-1]["val/loss"] == run.metrics["val/loss"]
    torch.testing.assert_close(weights(run.folder, "best.ckpt"), weights(run.folder))


def test_a_sanity_check_counts_for_nothing(train):
    assert (
        train("+trainer.num_sanity_val_steps=2", "optimizer.lr=1").metrics == train("optimizer.lr=1").metrics
    )


def test_an_extra_loss_term_joins_the_loss_and_the_history(train):
    term = "+task.extra_losses.size={_target_:user_models.logit_size,weight:0.5,power:1}"
    plain, run = (
        train("model=gcn", *extra, "model.dropout=0", "optimizer.lr=0", data=ring()) for extra in ([], [term])
    )
    loaded, first = hoplab.load(run, trust=True), history(run.folder)[0]
    size = loaded.node_outputs()[loaded.training.split.train].abs().mean().item()
    assert first["train/size"] == pytest.approx(size)
    assert first["train/loss"] == pytest.approx(history(plain.folder)[0]["train/loss"] + 0.5 * size)
    small, large = (
        hoplab.load(train("model=gcn", *extra, "trainer.max_epochs=30", data=ring()), trust=True)
        for extra in ([term], [])
    )
    assert small.node_outputs().abs().mean() < 0.5 * large.node_outputs().abs().mean()


def test_a_torchmetrics_metric_is_scored_and_can_be_the_headline(train):
    options = ["+task.extra_metrics.mcc={_target_:torchmetrics.MatthewsCorrCoef}", "task.metric=mcc"]
    run = train(*options, "+task.extra_metrics.top2={_target_:torchmetrics.Accuracy,top_k:2}", data=ring())
    loaded = hoplab.load(run)
    table = loaded.predict().query("split == 'test'")
    assert run.record.monitor == "val/mcc"
    assert run.metrics["test/mcc"] == pytest.approx(metrics.matthews_corrcoef(table.label, table.prediction))
    top2 = metrics.top_k_accuracy_score(table.label.astype(int), table.filter(like="p_"))
    assert run.metrics["test/top2"] == pytest.approx(top2) == loaded.evaluate()["test"]["top2"]


def test_the_other_lightning_packages_names_work(train):
    stopping = "{_target_:lightning.pytorch.callbacks.EarlyStopping,monitor:val/loss,patience:1,min_delta:9}"
    assert train(callbacks(stopping)).record.epochs == 2


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("+trainer.callbacks=[{_target_:torch.nn.ReLU}]", "ReLU, which is no pytorch_lightning Callback"),
        ("early_stopping.monitor=val/mine", "early_stopping.mode=min or max"),
        ("+task.extra_metrics.m={_target_:torch.nn.ReLU}", "Name a torchmetrics class"),
        ("+task.extra_metrics.acc={_target_:torchmetrics.Accuracy}", "has a metric 'acc' already"),
        ("+task.extra_metrics.m={_target_:torchmetrics.Recall,average:none}", "gives several values"),
        ("+task.extra_losses.t={_target_:user_models.summary}", "needs 'z'"),
        ("+scheduler={_target_:torch.optim.lr_scheduler.OneCycleLR,max_lr:1,total_steps:3}", "only 3 steps"),
    ],
)
def test_a_part_that_cannot_work_is_refused(train, option, message):
    with pytest.raises(HoplabError, match=message):
        train(option)
