"""From columns to features. An encoder sees no label, and is plain data that a run stores."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
import scipy.sparse
import torch

from hoplab.data.tables.cells import Column, name_key
from hoplab.data.tables.lists import count_items, mark_items
from hoplab.errors import HoplabError
from hoplab.ops import compact

Block: TypeAlias = np.ndarray | scipy.sparse.sparray

MAX_CATEGORIES = 1_000
MAX_WORDS = 20_000
_SKEWED = 3
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|idx|index)$|^id[\W_]|^unnamed: 0$|^nodeid$)|[a-z](Id|ID)$")


@dataclass(frozen=True)
class Numbers:
    """Standardises. Long tails get a logarithm first, and zeros stay zeros in flags and sparse counts."""

    name: str
    log: list[bool]
    shift: list[float]
    scale: list[float]
    fill: list[float]
    marks_gaps: bool

    @classmethod
    def fit(cls, name: str, values: np.ndarray) -> Self:
        fitted = [_fit_scale(column[~np.isnan(column)].astype(float)) for column in values.T]
        log, shift, scale, fill = map(list, zip(*fitted, strict=True))
        return cls(name, log, shift, scale, fill, bool(np.isnan(values).any()))

    @property
    def feature_names(self) -> list[str]:
        names = [self.name] if len(self.log) == 1 else _numbered(self.name, len(self.log))
        return names + [f"{self.name} is blank"] * self.marks_gaps

    def encode(self, column: Column) -> Block:
        values = column.numbers(required=True)
        assert values is not None
        return self.encode_matrix(values)

    def encode_matrix(self, values: Block) -> Block:
        _check_width(self.name, values, len(self.log))
        values = np.array(values.toarray() if isinstance(values, scipy.sparse.sparray) else values)
        gaps = np.isnan(values)
        values[:, self.log] = np.arcsinh(values[:, self.log])
        np.copyto(values, self.fill, where=gaps, casting="same_kind")
        values -= self.shift
        values /= self.scale
        scaled = values.astype(np.float32, copy=False)
        return np.hstack([scaled, gaps.any(1, keepdims=True)]) if self.marks_gaps else scaled


@dataclass(frozen=True)
class Categories:
    """One feature for each value. A rare, blank or new value has none."""

    name: str
    values: list[str]

    @classmethod
    def fit(cls, name: str, counts: Counter[str]) -> Self:
        return cls(name, _commonest(counts, MAX_CATEGORIES))

    @property
    def feature_names(self) -> list[str]:
        return [f"{self.name}={value}" for value in self.values]

    def encode(self, column: Column) -> Block:
        codes, values = column.distinct
        places = {value: n for n, value in enumerate(self.values)}
        chosen = np.array([places.get(name_key(value), -1) for value in values], dtype=int)[codes]
        rows = np.flatnonzero(chosen >= 0)
        entries = (np.ones(len(rows), dtype=np.float32), (rows, chosen[rows]))
        return scipy.sparse.csr_array(entries, shape=(len(codes), len(self.values)))


@dataclass(frozen=True)
class Text:
    """TF-IDF, with rows of unit length."""

    name: str
    words: list[str]
    idf: list[float]

    @classmethod
    def fit(cls, column: Column) -> Self | None:
        from sklearn.feature_extraction.text import TfidfVectorizer

        try:
            fitted = TfidfVectorizer(min_df=2, max_features=MAX_WORDS).fit(column.text)
        except ValueError:  # no word occurs twice
            return None
        return cls(column.name, fitted.get_feature_names_out().tolist(), fitted.idf_.tolist())

    @property
    def feature_names(self) -> list[str]:
        return [f"{self.name}: {word}" for word in self.words]

    def encode(self, column: Column) -> Block:
        from sklearn.feature_extraction.text import TfidfVectorizer

        vectorizer = TfidfVectorizer(vocabulary=self.words)
        vectorizer.idf_ = np.array(self.idf)
        return scipy.sparse.csr_array(vectorizer.transform(column.text), dtype=np.float32)


@dataclass(frozen=True)
class Lists:
    """One feature for each item that cells list. The order and repeats within a cell do not count."""

    name: str
    separator: str
    items: list[str]

    @classmethod
    def fit(cls, column: Column, separator: str) -> Self:
        counts: Counter[str] = Counter()
        for item, count in count_items(column, separator).items():
            counts[name_key(item)] += count
        return cls(column.name, separator, _commonest(counts, MAX_WORDS))

    @property
    def feature_names(self) -> list[str]:
        return [f"{self.name} has {item}" for item in self.items]

    def encode(self, column: Column) -> Block:
        return mark_items(column, self.separator, self.items)


@dataclass(frozen=True)
class Sparse:
    """A sparse matrix, taken as it is."""

    name: str
    width: int

    @property
    def feature_names(self) -> list[str]:
        return _numbered(self.name, self.width)

    def encode_matrix(self, values: Block) -> Block:
        _check_width(self.name, values, self.width)
        return values


def is_id_name(name: str) -> bool:
    return bool(_ID_NAME.search(name))


def join_blocks(blocks: Sequence[Block]) -> torch.Tensor | None:
    if not blocks:
        return None
    if all(isinstance(block, np.ndarray) for block in blocks):
        return compact(torch.from_numpy(np.ascontiguousarray(np.hstack(blocks), dtype=np.float32)))
    return compact(scipy.sparse.hstack([*map(scipy.sparse.coo_array, blocks)]))


def _commonest(counts: Counter[str], limit: int) -> list[str]:
    """Those that occur twice, unless none does."""
    common = sorted(counts, key=lambda value: (-counts[value], value))[:limit]
    return sorted(value for value in common if counts[value] > 1) or sorted(common)


def _fit_scale(values: np.ndarray) -> tuple[bool, float, float, float]:
    """Whether to take the logarithm, then the shift, the scale and what fills a gap."""
    nonzero = values[values != 0]
    if (nonzero == 1).all():
        return False, 0.0, 1.0, float(values.mean()) if len(values) else 0.0
    log = bool(abs(((values - values.mean()) ** 3).mean()) > _SKEWED * values.std() ** 3 > 0)
    if log:
        values, nonzero = np.arcsinh(values), np.arcsinh(nonzero)
    mean = float(values.mean())
    if 2 * len(nonzero) < len(values):
        return log, 0.0, float(np.sqrt((nonzero**2).mean())), mean
    return log, mean, float(values.std()) if np.ptp(values) else 1.0, mean


def _numbered(name: str, count: int) -> list[str]:
    return [f"{name}[{n}]" for n in range(count)]


def _check_width(name: str, values: Block, width: int) -> None:
    if values.shape[1] != width:
        raise HoplabError(
            f"The run was trained on {width:,} values in {name!r}, but the new data has {values.shape[1]:,}. "
            "Give the same features as in training."
        )
