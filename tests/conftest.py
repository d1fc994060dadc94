from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of real benchmarks and tools, which lies beside the checkout."""
    if not (SHARED / "data").is_dir():
        pytest.skip(f"the real data is not in {SHARED}")
    return SHARED
