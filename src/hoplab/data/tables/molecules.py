"""Molecules from SMILES strings: atoms are nodes, and bonds are edges."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hoplab.console import counted
from hoplab.data.dataset import pack_ids
from hoplab.data.tables.cells import Column
from hoplab.data.tables.column_encoders import is_id_name
from hoplab.data.tables.label_columns import read_labels, read_split
from hoplab.data.tables.reading import Reading
from hoplab.data.tables.sql import Table
from hoplab.errors import HoplabError

MAX_SMILES_LENGTH = 10_000


@dataclass(frozen=True)
class Property:
    """One feature for each listed value, and one for all others. Nothing is fitted."""

    name: str
    read: Callable[[Any], object]
    values: Sequence[object]

    @property
    def feature_names(self) -> list[str]:
        return [f"{self.name}={value}" for value in [*self.values, "other"]]

    def place(self, part: Any) -> int:
        value = self.read(part)
        return self.values.index(value) if value in self.values else len(self.values)


_ELEMENTS = "C N O S F Cl Br I P B Si Se H Li Na K Mg Ca Al Fe Co Ni Cu Zn As Sn Pt Au Hg"
ATOM = [
    Property("element", lambda atom: atom.GetSymbol(), _ELEMENTS.split()),
    Property("bonds", lambda atom: atom.GetDegree(), range(6)),
    Property("charge", lambda atom: atom.GetFormalCharge(), range(-2, 3)),
    Property("hydrogens", lambda atom: atom.GetTotalNumHs(), range(4)),
    Property("hybridisation", lambda atom: str(atom.GetHybridization()), ["SP", "SP2", "SP3"]),
    Property("chirality", lambda atom: int(atom.GetChiralTag()) > 0, [True]),
    Property("aromatic", lambda atom: atom.GetIsAromatic(), [True]),
    Property("ring", lambda atom: atom.IsInRing(), [True]),
]
BOND = [
    Property("type", lambda bond: str(bond.GetBondType()), ["SINGLE", "DOUBLE", "TRIPLE", "AROMATIC"]),
    Property("conjugated", lambda bond: bond.GetIsConjugated(), [True]),
    Property("ring", lambda bond: bond.IsInRing(), [True]),
]


def read_molecules(reading: Reading, table: Table) -> dict[str, Any]:
    """The fields of a `Dataset`, for the rows whose SMILES RDKit can read."""
    position = reading.find(table, "smiles")
    if position is None:
        raise HoplabError(
            f"Which column of {table.title} holds SMILES? Add data.smiles=COLUMN. {table.list_columns()}"
        )
    texts = table.text(position)
    fields, rows, scaffolds = _parse(texts)
    if not len(rows):
        raise HoplabError(
            f"Column {table.names[position]!r} of {table.title} holds no SMILES. Check data.smiles."
        )
    if unread := np.setdiff1d(np.arange(len(texts)), rows).tolist():
        example = texts[unread[0]][:60]
        reading.notes.append(
            f"Left out {counted(len(unread), 'row')} with no valid SMILES, such as {example!r}."
        )
        table = table.take(rows)

    named = reading.named(table, "id")
    id_like = [n for n in reading.free_columns(table) if is_id_name(table.names[n])]
    ids = next((n for n in [named, *id_like, table.find(["name"])] if n is not None), position)
    if ids != position:
        reading.assign(table, ids, "id")
    split = read_split(reading, table)
    free = reading.free_columns(table)
    flags = [n for n, column in zip(free, reading.columns(table, free), strict=True) if _is_flag(column)]
    fields |= read_labels(reading, table, [n for n in flags if n not in reading.selected(table, "ignore")])
    if reading.wants_labels and "y" not in fields:
        raise HoplabError(
            f"Which column of {table.title} is the label? Add data.label=COLUMN. {table.list_columns()}"
        )
    if split is None and reading.options.scaffolds != "off":
        fields["groups"] = torch.from_numpy(np.unique(scaffolds, return_inverse=True)[1])
        fields["has_ordered_groups"] = reading.options.scaffolds == "ordered"
    reading.encoding |= {"nodes": [], "is_collection": True, "is_molecular": True, "level": "graph"}
    return fields | {"public_splits": split, "packed_ids": pack_ids(table.text(ids).tolist())}


def _is_flag(column: Column) -> bool:
    values = {value.casefold().removesuffix(".0") for value in column.distinct[1]}
    return values - {"", "na"} in ({"0", "1"}, {"false", "true"})


def _parse(texts: Sequence[str] | np.ndarray) -> tuple[dict[str, Any], np.ndarray, np.ndarray]:
    try:
        from rdkit import Chem, rdBase
        from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles
    except ImportError:
        raise HoplabError("data=smiles needs an extra. Install rdkit, or hoplab with [molecules].") from None

    atoms, bonds, ends, bounds, rows, scaffolds = bytearray(), bytearray(), [], [0], [], []
    with rdBase.BlockLogs():
        for row, text in enumerate(texts):
            molecule = Chem.MolFromSmiles(text) if len(text) <= MAX_SMILES_LENGTH else None
            if molecule is None or not molecule.GetNumAtoms():
                continue
            atoms.extend(entry.place(atom) for atom in molecule.GetAtoms() for entry in ATOM)
            for bond in molecule.GetBonds():
                bonds.extend(entry.place(bond) for entry in BOND)
                ends += [bounds[-1] + bond.GetBeginAtomIdx(), bounds[-1] + bond.GetEndAtomIdx()]
            bounds.append(bounds[-1] + molecule.GetNumAtoms())
            rows.append(row)
            scaffolds.append(MurckoScaffoldSmiles(mol=molecule))
    pairs = torch.tensor(ends, dtype=torch.long).view(-1, 2).T
    fields = {
        "num_nodes": bounds[-1],
        "ptr": torch.tensor(bounds),
        "x": _one_hot(atoms, ATOM),
        "feature_names": [name for entry in ATOM for name in entry.feature_names],
        "edge_index": torch.cat([pairs, pairs.flip(0)], dim=1),
        "edge_attr": _one_hot(bonds, BOND).repeat(2, 1),
    }
    return fields, np.array(rows, dtype=int), np.array(scaffolds, dtype=object)


def _one_hot(places: bytearray, properties: list[Property]) -> Tensor:
    starts = np.cumsum([0, *(len(entry.feature_names) for entry in properties)])
    columns = np.frombuffer(places, dtype=np.uint8).reshape(-1, len(properties)) + starts[:-1]
    return torch.zeros(len(columns), starts[-1]).scatter_(1, torch.from_numpy(columns), 1.0)
