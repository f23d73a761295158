import shutil
from pathlib import Path

import pytest


@pytest.fixture
def moody(tmp_path):
    """Put `model=moody` into the user's folder."""
    shutil.copy(Path(__file__).parent.parent / "user_layers.py", tmp_path / "my_layers.py")
    (tmp_path / "conf/model").mkdir(parents=True)
    (tmp_path / "conf/model/moody.yaml").write_text("name: moody\n_target_: my_layers.Moody\nmood: fine\n")
    return "model=moody"
