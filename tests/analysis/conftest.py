from types import SimpleNamespace

import pytest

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
