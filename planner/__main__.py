import sys
from pathlib import Path

# `python -m` puts the working folder first, where a user's own `models.py` would hide our package.
if Path(sys.path[0]).resolve() == Path.cwd() != Path(__file__).resolve().parents[1]:
    del sys.path[0]

from planner.cli.main import main

raise SystemExit(main())
