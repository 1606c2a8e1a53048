"""One Ray for several crews."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from cluster.local import local_ray


@contextmanager
def connect(address: str | None = None) -> Iterator[None]:
    """Let every crew in the block use one Ray."""
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():
        yield
    else:
        with local_ray():
            yield
