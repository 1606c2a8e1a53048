import os
import subprocess
import sys
import time

from planner.stale import drop_stale_compiled_code

LOOP = """
from numba import njit
from columns import HEIGHT

@njit(cache=True)
def column():
    return HEIGHT
"""


def test_compiled_code_follows_a_constant_that_changed_in_another_file(tmp_path):
    def column():
        drop_stale_compiled_code(tmp_path)
        environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
        command = [sys.executable, "-B", "-c", "import loop; print(loop.column())"]
        return int(subprocess.check_output(command, cwd=tmp_path, env=environment))

    (tmp_path / "loop.py").write_text(LOOP)
    (tmp_path / "columns.py").write_text("HEIGHT = 2")
    assert column() == 2
    drop_stale_compiled_code(tmp_path)
    assert list(tmp_path.glob("__pycache__/*.nbi")), "a fresh cache must stay"
    (tmp_path / "columns.py").write_text("HEIGHT = 3")
    os.utime(tmp_path / "columns.py", (time.time() + 5,) * 2)
    assert column() == 3
