"""Installed from a wheel or from a git URL, hoplab trains in an empty folder."""

import os
import shutil
import site
import subprocess
import sys
from pathlib import Path

import pytest
from runs_on_disk import records

ROOT = Path(__file__).parents[2]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_copy_trains_in_an_empty_folder(tmp_path, origin):
    source, venv, work = tmp_path / "source", tmp_path / "venv", tmp_path / "work"
    for folder in ("src", "conf"):
        shutil.copytree(
            ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__", "*.egg-info")
        )
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / file, source)
    pip, offline = [sys.executable, "-m", "pip"], ["--no-deps", "--no-build-isolation", "--no-index"]
    if origin == "wheel":
        run(*pip, "wheel", *offline, "--wheel-dir", tmp_path, source)
        (requirement,) = tmp_path.glob("*.whl")
    else:
        git = ["git", "-C", source, "-c", "user.name=tests", "-c", "user.email=tests@localhost"]
        for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]):
            run(*git, *step)
        requirement = f"git+{source.as_uri()}"

    # The new environment borrows this one's libraries. A path file does not bring their editable hoplab.
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    (packages,) = venv.glob("lib/python*/site-packages")
    (packages / "libraries.pth").write_text("\n".join(site.getsitepackages()))
    run(venv / "bin/python", "-m", "pip", "install", "--ignore-installed", *offline, requirement)
    for shipped, installed in [("src/hoplab", "hoplab"), ("conf", "hoplab_conf")]:
        expected = {
            path.relative_to(source / shipped) for path in (source / shipped).rglob("*") if path.is_file()
        }
        assert {path for path in expected if not (packages / installed / path).exists()} == set()
    shutil.rmtree(source)

    work.mkdir()
    run(venv / "bin/hoplab", "train", "model=gat", "trainer.max_epochs=2", cwd=work, env=os.environ)
    assert [record["status"] for record in records(work / "outputs").values()] == ["finished"]
