"""Stands for a Ray that the caller has started, which crews must use and leave running.

It stays local as ours does, but has its agents, as any other would.
"""

from contextlib import ExitStack, contextmanager
from unittest.mock import patch

from cluster.session import LocalRay


@contextmanager
def local_ray():
    with ExitStack() as undo:
        with patch("cluster.session.HEAD", __name__):
            LocalRay(undo).join()
        yield


if __name__ == "__main__":
    from cluster import head

    del head.BareNode.start_raylet
    head.main()
