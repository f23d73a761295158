"""One W&B run per job. Nothing that goes wrong in W&B can stop a run or cost a result."""

import html
import os
import shlex
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

from hoplab.run_files import BEST_CHECKPOINT
from hoplab.runs.record import Record, Row

_RETRY_ONLINE_SECONDS = 300
_BURST_ROWS, _BURST_SECONDS = 64, 1


class Tracker:
    # After an outage, a worker's next jobs do not each wait for the server again.
    _down_until: ClassVar[float] = 0.0

    def __init__(self, record: Record, out: Path, keeps_id: bool = False) -> None:
        """With `keeps_id`, even an offline log belongs to the W&B run that the record names."""
        self._kept_id = (record.wandb or {}).get("id") if keeps_id else None
        self.record, self.out, self.options = record, out, record.config["wandb"]
        self.notice: str | None = None
        self.run: Any = None
        self.epochs_sent = 0  # before this process took the run up
        self._unsent: list[Row] = []
        self._sent_at = time.monotonic()
        if self.options["mode"] != "disabled":
            with self._guarded():
                self._start()

    def log(self, row: Row) -> None:
        """Rows go in bursts, as each sending wakes W&B's process, which takes a core from training."""
        self._unsent.append(row)
        if len(self._unsent) >= _BURST_ROWS or time.monotonic() - self._sent_at >= _BURST_SECONDS:
            self._send_rows()

    def finish(self, folder: Path, exit_code: int) -> None:
        if not self.run:
            return
        record, run = self.record, self.run
        self._send_rows()
        with self._guarded():
            facts = {name: getattr(record, name) for name in ("status", "epochs", "best_epoch", "parameters")}
            rivals = {
                f"baselines/{name}/{key}": row[key] for name, row in record.baselines.items() for key in row
            }
            run.summary.update({**record.metrics, **rivals, **facts, "folder": folder.name})
            if record.confusion:
                # Given the chart itself, W&B would import pandas just to see that it is no data frame.
                chart = _confusion_chart(record.confusion)
                chart.bind_to_run(run, "confusion_matrix", record.epochs)
                run.log({"confusion_matrix": chart.to_json(run)})
        if self.options["log_checkpoint"] and (folder / BEST_CHECKPOINT).exists():
            # Logging an artifact asks the server a question, with no time limit of its own.
            upload = threading.Thread(
                target=self._log_checkpoint, args=[folder / BEST_CHECKPOINT], daemon=True
            )
            upload.start()
            upload.join(self.options["timeout"])
        with self._guarded():
            unfinished = shlex.join(["wandb", "sync", "--include-online", run.settings.sync_dir])
            try:
                run.finish(exit_code)
            except TimeoutError:
                Tracker._down_until = time.monotonic() + _RETRY_ONLINE_SECONDS
                self.notice = f"W&B stopped answering. Upload the rest with: {unfinished}"

    def _send_rows(self) -> None:
        rows, self._unsent, self._sent_at = self._unsent, [], time.monotonic()
        if self.run:
            with self._guarded():
                for row in rows:
                    self.run.log(row)

    def _log_checkpoint(self, path: Path) -> None:
        with self._guarded():
            self.run.log_artifact(path, name=f"model-{self.run.id}", type="model")

    def _start(self) -> None:
        import wandb

        mode, reason = self.options["mode"], "W&B is offline."
        session = wandb.setup(wandb.Settings(silent=True))
        if mode == "auto":
            mode = session.settings.mode  # follows WANDB_MODE and `wandb offline`
        if mode == "disabled":
            return
        if mode == "online":
            if not _is_logged_in():
                reason = "W&B is offline, as you are not logged in (`wandb login`)."
            else:
                reason = "W&B could not be reached or refused the run, so it is logged offline."
                if time.monotonic() >= Tracker._down_until:
                    self._try_online()
        if not self.run:
            self.run = self._init("offline", self._new_id())
            folder = self.out / "wandb"
            folder = folder.absolute() if str(folder).startswith("-") else folder
            self.notice = f"{reason} Upload later with: wandb sync {shlex.quote(str(folder))}"
        run = self.run
        run.define_metric("epoch")
        run.define_metric("*", step_metric="epoch")
        url = None if run.offline else run.url
        mode = "offline" if run.offline else "online"
        self.record.wandb = {
            "id": run.id,
            "mode": mode,
            "project": run.project,
            "entity": run.entity,
            "url": url,
        }

    def _try_online(self) -> None:
        import wandb

        earlier = self.record.wandb or {}
        try:
            self.run = self._init(
                "online", earlier["id"] if earlier.get("mode") == "online" else self._new_id()
            )
        except wandb.Error:
            Tracker._down_until = time.monotonic() + _RETRY_ONLINE_SECONDS
        else:
            self.epochs_sent = int(self.run.summary.get("epoch", -1)) + 1 if self.run.resumed else 0

    def _new_id(self) -> str:
        """Only an online run can be continued. A W&B sweep agent chooses the id of the first."""
        is_agents = "WANDB_SWEEP_ID" in os.environ and not self.record.wandb
        return self._kept_id or (is_agents and os.environ.get("WANDB_RUN_ID")) or uuid.uuid4().hex[:12]

    def _init(self, mode: Any, run_id: str) -> Any:
        import wandb

        record, options = self.record, self.options
        settings = wandb.Settings(
            silent=True,
            console="off",
            init_timeout=options["timeout"],
            finish_timeout=options["timeout"] * 3,
            finish_timeout_raises=True,
            # The record has the versions and the commit, and finds them once per worker.
            x_save_requirements=False,
            disable_git=True,
        )
        named = {
            key: None if options[key] is None else str(options[key])
            for key in ("project", "entity", "name", "group")
        }
        return wandb.init(
            mode=mode,
            id=run_id,
            resume="allow" if record.wandb and mode == "online" else None,
            reinit="create_new",
            dir=self.out,
            project=named["project"] or os.environ.get("WANDB_PROJECT") or "hoplab",
            entity=named["entity"],
            name=named["name"] or record.name,
            group=named["group"] or record.group,
            job_type="search" if record.search else "train",
            tags=[str(tag) for tag in options["tags"]] or None,
            notes=record.command,
            config=record.config,
            settings=settings,
        )

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.notice = f"W&B failed ({type(error).__name__}: {error}). The local record is complete."


def _is_logged_in() -> bool:
    import wandb

    try:
        return wandb.login(prompt=False, verify=False)
    except wandb.Error:  # a malformed key
        return False


def _confusion_chart(confusion: dict[str, Any]) -> Any:
    """A plain figure, as W&B's own chart needs an artifact, and logging one waits for the server."""
    import wandb
    from plotly.graph_objects import Figure

    names = [html.escape(name, quote=False) for name in confusion["classes"]]
    cells = {"type": "heatmap", "x": names, "y": names, "z": confusion["matrix"], "texttemplate": "%{z}"}
    layout = {
        "template": {},
        "title": {"text": f"Confusion matrix ({confusion['split']})"},
        "colorscale": {"sequential": [[0, "#f7fbff"], [1, "#08519c"]]},
        "xaxis": {"title": {"text": "predicted"}, "type": "category"},
        "yaxis": {"title": {"text": "true"}, "type": "category", "autorange": "reversed"},
    }
    return wandb.Plotly(Figure([cells | {"autocolorscale": True}], layout, _validate=False))
