"""The data sets, each with only the options that reading it takes."""

import zipfile
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Files:
    name: str
    overrides: list[str]
    is_set_aside: bool = False  # no rule or preset was tried on it before all were fixed


def catalogue(data: Path, scratch: Path) -> list[Files]:
    """`data` holds the raw benchmark sets, and the folder `user-files` lies beside it."""
    files = data.parent / "user-files"
    zipfile.ZipFile(files / "cora-linqs/cora.zip").extractall(scratch)

    def read(source: str = "files", /, **options: object) -> list[str]:
        return [f"data={source}", *(f"data.{key}={value}" for key, value in options.items())]

    aml, lastfm, twitch, humloc = (
        files / "amlsim",
        files / "lastfm-asia",
        files / "twitch-ptbr",
        files / "humloc",
    )
    esol = data / "MoleculeNet/esol/raw/delaney-processed.csv"
    return [
        Files(
            "amlsim",
            read(
                edges=aml / "transactions.csv",
                nodes=aml / "nodes.csv",
                source=0,
                target=1,
                label="isFraud",
                ignore="fraudStep",
            ),
        ),
        Files("minesweeper", read(graph=data / "HeterophilousGraphDataset/minesweeper/raw/minesweeper.npz")),
        Files("chameleon", read(graph=files / "filtered-wikipedia-npz/chameleon_filtered.npz")),
        Files(
            "lastfm-asia",
            read(edges=lastfm / "lastfm_asia_edges.csv", nodes=lastfm / "lastfm_asia_target.csv"),
        ),
        Files(
            "cora-linqs",
            read(edges=scratch / "cora/cora.cites", nodes=scratch / "cora/cora.content", label=-1),
        ),
        Files(
            "twitch-ptbr",
            read(edges=twitch / "PTBR_edges.csv", nodes=twitch / "PTBR_target.csv", label="mature"),
            True,
        ),
        Files(
            "humloc",
            read(
                edges=humloc / "edge_list.csv", features=humloc / "features.csv", label=humloc / "labels.csv"
            ),
            True,
        ),
        Files("snap-ca-grqc", read(edges=files / "snap-ca-grqc/ca-GrQc.txt")),
        Files("asoiaf", read(edges=files / "asoiaf/asoiaf-all-edges.csv")),
        Files("openflights", read(edges=files / "openflights/routes.dat", source=2, target=4), True),
        Files("bitcoin-otc", read(edges=files / "bitcoin-otc/soc-sign-bitcoinotc.csv", label="weight")),
        Files("bbbp", read("smiles", path=files / "moleculenet/BBBP.csv")),
        Files("esol", read("smiles", path=esol, label="measured log solubility in mols per litre")),
        Files("tox21", read("smiles", path=files / "moleculenet/tox21.csv"), True),
    ]
