"""JAX's compiled programs in the cache."""

import os
import subprocess
import sys

import numpy as np

from vcjax.store.cache import Cache

# As a command does, but quick: it compiles one function for two shapes.
COMMAND = """
import argparse, numpy as np
from vcjax.cli import runtime
runtime.start_jax(argparse.Namespace())
import jax
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
for length in 2, 3:
    jax.jit(lambda x: x + 1)(np.ones(length))
"""


def test_a_cut_off_program_is_stored_again_and_the_limit_holds_for_programs(tmp_path):
    def run(gigabytes):
        environment = {name: value for name, value in os.environ.items() if name != "JAX_COMPILATION_CACHE_DIR"}
        environment |= {"VCJAX_CACHE": str(tmp_path / "cache [1]"), "VCJAX_CACHE_GB": str(gigabytes)}
        done = subprocess.run([sys.executable, "-c", COMMAND], env=environment, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")

    run(1)
    cache = Cache(tmp_path / "cache [1]", 1e9)
    cut, sound = cache.compiled.iterdir()
    whole, written = cut.stat().st_size, sound.stat().st_mtime_ns
    assert cache.size() == whole + sound.stat().st_size
    cut.write_bytes(cut.read_bytes()[: whole // 2])
    (old := cache.compiled / f"jit_old-{'0' * 64}-cache").write_bytes(bytes(100_000))
    os.utime(old, (0, 0))
    run(1e-4)
    assert cut.stat().st_size > 0.9 * whole and sound.stat().st_mtime_ns == written and not old.exists()


def test_features_make_room_among_programs_and_a_killed_runs_files_go(tmp_path):
    cache = Cache(tmp_path, 15_000)
    program, partial, mine = (
        tmp_path / name
        for name in (f"compiled/jit_f-{'a' * 64}-cache", "features/00/.vcjax-partial-0", "compiled/mine")
    )
    for path in program, partial, mine:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(bytes(10_000))
        os.utime(path, (0, 0))
    cache.put("1" * 32, np.zeros(10_000, np.uint8))
    assert "1" * 32 in cache and [path.exists() for path in (program, partial, mine)] == [False, False, True]
