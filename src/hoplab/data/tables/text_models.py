"""Embedding text with a sentence-transformers model. The vectors are cached, as they take long to compute."""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from hoplab.caching import cached_folder
from hoplab.data.tables.cells import Column
from hoplab.data.tables.table_options import text_model_files
from hoplab.errors import HoplabError
from hoplab.files import atomic_path
from hoplab.hashing import digest

# Its vector shows whether a name still stands for the model that a run was trained with.
_PROBE = "A graph has nodes and edges."
_PROBE_VALUES = 8


@dataclass(frozen=True)
class Embeddings:
    """The model's vectors, less their mean, and scaled alike."""

    name: str
    signature: list[float]
    shift: list[float]
    scale: float

    @classmethod
    def fit(cls, column: Column, model: str) -> tuple[Self, np.ndarray]:
        vectors, signature = _embed(model, column.text.tolist())
        filled = vectors[column.text != ""]
        scale = float(np.sqrt(filled.var(0).mean())) or 1.0
        fitted = cls(column.name, signature, filled.mean(0).tolist(), scale)
        return fitted, fitted._features(column, vectors)

    @property
    def feature_names(self) -> list[str]:
        return [f"{self.name}[{n}]" for n in range(len(self.shift))]

    def encode(self, column: Column) -> np.ndarray:
        model = str(column.options.text_model)
        vectors, signature = _embed(model, column.text.tolist())
        if vectors.shape[1] != len(self.shift) or not np.allclose(signature, self.signature, atol=2e-3):
            raise HoplabError(
                f"{model} gives other vectors than the run's model did. Name that one with data.text_model."
            )
        return self._features(column, vectors)

    def _features(self, column: Column, vectors: np.ndarray) -> np.ndarray:
        vectors -= np.array(self.shift, dtype=np.float32)
        vectors /= self.scale
        vectors[column.text == ""] = 0
        return vectors


def _embed(model: str, texts: Sequence[str]) -> tuple[np.ndarray, list[float]]:
    """A vector of unit length for each text that is not blank, and the model's signature."""
    distinct = [_PROBE, *sorted(set(texts) - {""})]

    def fill(folder: Path) -> list[Path]:
        vectors = _encode(model, distinct)
        with atomic_path(folder / "vectors.npy") as scratch, scratch.open("wb") as file:
            np.save(file, vectors)
        return [folder / "vectors.npy"]

    folder = cached_folder(f"text/{digest(model, text_model_files(model), distinct)}", fill)
    vectors = np.load(folder / "vectors.npy", allow_pickle=False)
    places = {text: n for n, text in enumerate(distinct)}
    return vectors[[places.get(text, 0) for text in texts]], vectors[0, :_PROBE_VALUES].tolist()


def _encode(model: str, texts: list[str]) -> np.ndarray:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError:
        raise HoplabError(
            "data.text_model needs an extra. Install sentence-transformers, or hoplab with [text]."
        ) from None

    try:
        loaded = SentenceTransformer(os.path.expanduser(model), trust_remote_code=False)  # noqa: PTH111
    except Exception as error:  # the hub's client and the model's loaders each have their own
        cause = next(iter(str(error).splitlines()), type(error).__name__)[:200]
        raise HoplabError(
            f"Cannot load data.text_model={model} ({cause}). Name a model on Hugging Face, or its folder."
        ) from None
    vectors = loaded.encode(texts, normalize_embeddings=True, show_progress_bar=sys.stderr.isatty())
    return np.asarray(vectors, dtype=np.float32)
