"""Kernels as object files in hoplab's cache.

Numba's own cache has no checksums, misses an edit to a helper, and starts the compiler in every run.
"""

import ctypes
import os
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from threading import Lock
from typing import Any

from hoplab.caching import cached_folder
from hoplab.files import write_atomically
from hoplab.hashing import digest

ENTRY = "run_parts"
HEADER = ("a bit for each part that is taken", "parts", "threads", "omp_get_thread_num")
_OBJECT_FILE = "kernel.o"
_SOURCES = [path.read_text("utf-8") for path in sorted(Path(__file__).parent.glob("*.py"))]
_loading = Lock()


def load(name: str, kinds: Sequence[str]) -> Any:
    """A C function that takes the packed arguments, and runs parts until none is left."""

    def fill(folder: Path) -> list[Path]:
        module = import_module("hoplab.ops.kernels.compiling").compile_kernel(name, kinds)
        write_atomically(folder / _OBJECT_FILE, _target_machine().emit_object(module))
        return [folder / _OBJECT_FILE]

    with _loading:
        folder = cached_folder(f"kernels/{_build()}/{name}-{digest(list(kinds))[:8]}", fill)
        llvm = _llvm()
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target_machine())
        engine.add_object_file(llvm.ObjectFileRef.from_data((folder / _OBJECT_FILE).read_bytes()))
        engine.finalize_object()
        entry: Any = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(engine.get_function_address(ENTRY))
    entry.engine = engine  # which owns the code
    return entry


@cache
def has_wide_vectors() -> bool:
    return "+avx512f" in _cpu()[1]


@cache
def _cpu() -> tuple[str, str]:
    """Its name and features. As in Numba, two variables can name another."""
    if name := os.environ.get("NUMBA_CPU_NAME"):
        return name, os.environ.get("NUMBA_CPU_FEATURES", "")
    return _llvm().get_host_cpu_name(), _llvm().get_host_cpu_features().flatten()


@cache
def _build() -> str:
    """Machines of several kinds may share one cache."""
    return digest(_SOURCES, _llvm().get_process_triple(), _cpu(), version("numba"), version("llvmlite"))


def _target_machine() -> Any:
    llvm, (name, features) = _llvm(), _cpu()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(name, features, opt=2, codemodel="jitdefault", jit=True)


@cache
def _llvm() -> Any:
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding
