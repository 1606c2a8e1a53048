"""The command line, but SIGKILL strikes half-way through the checkpoint of the second iteration."""

import os
import signal

from models import checkpoint
from planner.cli.main import main

save = checkpoint.save


def save_or_die(path, kind, version, content):
    save(path, kind, version, content)
    if len(content.get("history", [])) == 2:
        os.truncate(path, path.stat().st_size // 2)
        os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    checkpoint.save = save_or_die
    main()
