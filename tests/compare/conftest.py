from types import SimpleNamespace

import pytest
from compare.records import HOSTILE, write_run, write_seeds

from hoplab import cli


@pytest.fixture
def command(capsys):
    """Run `hoplab ...` in this process."""

    def run(*arguments):
        with pytest.raises(SystemExit) as ended:
            cli.main([str(argument) for argument in arguments])
        captured = capsys.readouterr()
        return SimpleNamespace(code=ended.value.code, out=captured.out, err=captured.err)

    return run


@pytest.fixture
def out(tmp_path):
    for data, shift in [("Cora", 0), ("CiteSeer", -0.1)]:
        write_seeds(tmp_path, "gcn", [0.80 + shift, 0.81 + shift, 0.82 + shift], data=data)
        write_seeds(tmp_path, "mlp", [0.50 + shift, 0.52 + shift, 0.54 + shift], data=data)
    return tmp_path


@pytest.fixture
def hostile_out(tmp_path):
    for index, text in enumerate(HOSTILE):
        write_run(tmp_path, text, val=1 - index / 10, data=HOSTILE[0])
    return tmp_path
