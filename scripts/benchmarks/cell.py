"""One side on one case, in a process of its own. It leaves its results in the case's folder."""

import json
import statistics
import sys
from importlib import import_module
from pathlib import Path

from benchmarks.cases import ALL_CASES, Case
from hoplab.machine import load_training_code, peak_memory


def measure(
    side: str, case: Case, model: str, folder: Path, device: str, threads: int
) -> tuple[list[float], float]:
    if side == "hoplab":
        from benchmarks import side_hoplab

        return side_hoplab.measure(case, model, folder, device, threads)
    if side == "DGL":
        from benchmarks.side_dgl import DGL as peer
    elif side == "PyG":
        from benchmarks.side_pyg import PyG as peer
    elif side == "PyG dense":
        from benchmarks.side_pyg import DensePyG as peer
    else:
        from benchmarks.side_pyg import TunedPyG as peer
    return peer(case, model, folder, device).measure()


def memory_after_imports(side: str) -> int:
    """Of the modules that the side trains with."""
    if side == "hoplab":
        load_training_code()
    for module in {"hoplab": ["wandb", "plotly.graph_objects"], "DGL": ["benchmarks.side_dgl"]}.get(
        side, ["benchmarks.side_pyg"]
    ):
        import_module(module)
    import_module("torch._dynamo")  # every optimizer imports it on its first step
    return peak_memory()


def main(side: str, name: str, folder: str, device: str, threads: str, *models: str) -> None:
    case = ALL_CASES[name]
    if side == "export":
        from benchmarks.side_hoplab import export

        return export(case, list(models), Path(folder))
    imports = memory_after_imports(side) * (device == "cpu")
    for model in models:
        seconds, loss = measure(side, case.shaped_for(model), model, Path(folder), device, int(threads))
        peak = sys.modules["torch"].cuda.max_memory_allocated() if device == "cuda" else peak_memory()
        # Early epochs warm caches on every side. A median would hide work that is done only now and then.
        result = {
            "ms": statistics.fmean(seconds[max(1, len(seconds) // 3) :]) * 1000,
            "loss": loss,
            "mb": peak / 2**20,
            "own mb": (peak - imports) / 2**20,
        }
        with Path(folder, f"{side}-{model}.jsonl").open("a") as file:
            print(json.dumps(result), file=file)


if __name__ == "__main__":
    main(*sys.argv[1:])
