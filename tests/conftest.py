from pathlib import Path

import pytest

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and reference tools that may lie beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("needs ../shared, which holds the real data")
    return SHARED
