import subprocess
import sys

import pytest


@pytest.mark.parametrize("is_needed_early", [False, True])
def test_the_start_leaves_scipy_signal_unloaded_and_usable(is_needed_early):
    script = f"""
import sys
from hoplab.machine import load_training_code

class AudioPackage:  # which torchmetrics would load if it were installed
    def find_spec(self, name, *_):
        if name == "torchmetrics.audio" and {is_needed_early}:
            from scipy.signal import resample_poly

sys.meta_path.insert(0, AudioPackage())
load_training_code()
print("scipy.signal" in sys.modules)
import scipy.signal
print(scipy.signal.convolve([1, 2], [1, 1]).tolist())
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == [str(is_needed_early), "[1, 3, 2]"]
