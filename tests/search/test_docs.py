import re
from pathlib import Path

import numpy as np

from tests.search.conformance import check_world

MANUAL = Path(__file__).parents[2] / "docs" / "search.md"


def test_the_maze_in_the_manual_conforms_and_is_solved_by_its_shortest_path(capsys):
    (code,) = re.findall(r"```python\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL)
    example = {}
    exec(code, example)
    shortest = [[1, 1], [1, 2], [1, 3], [2, 3], [3, 3], [3, 4], [3, 5], [2, 5], [1, 5]]
    assert example["episode"].states.tolist() == shortest
    assert code.endswith(f"# {capsys.readouterr().out}")
    check_world(example["Maze"](), np.argwhere(example["CELLS"] == "."), actions=4)
