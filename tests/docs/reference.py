"""Write the flags of every command into docs/reference.md: `python -m tests.docs.reference`."""

import argparse
import re
from pathlib import Path

from planner.cli.main import build_parser

PAGE = Path(__file__).parents[2] / "docs" / "reference.md"
MARK = "<!-- `make reference` writes all that follows. -->"
FEW = 3  # flags that a command shares with `planner run` are listed again if there are no more


def commands(parser):
    """Each parser that has no commands under it."""
    groups = [action for action in parser._actions if isinstance(action, argparse._SubParsersAction)]
    if not groups:
        yield parser
    for group in groups:
        for command in group.choices.values():
            yield from commands(command)


def row(action):
    value = action.metavar or "|".join(map(str, action.choices or ())) or action.dest.upper()
    words = [*action.option_strings[:1], *([] if action.nargs == 0 else [value])]
    cells = [f"`{' '.join(words)}{'...' * (action.nargs == '+')}`", (action.help or "") % vars(action)]
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def page():
    lines, run_rows = [PAGE.read_text(encoding="utf-8").partition(MARK)[0] + MARK], []
    for command in commands(build_parser()):
        positionals, options, *groups = command._action_groups
        rows = [row(action) for action in positionals._group_actions + options._group_actions[1:]]
        lines += ["", f"### {command.prog}", ""]
        shared = [each for each in rows if each in run_rows]
        if command.prog == "planner run":
            run_rows = rows
        elif len(shared) > FEW:
            flags = ", ".join(f"`{re.search(r'--[a-z-]+', each)[0]}`" for each in shared)
            which = "the flags of" if len(shared) > len(run_rows) / 2 else f"{flags}, as for"
            lines += [f"It takes {which} `planner run`, and these.", ""]
            rows = [each for each in rows if each not in shared]
        lines += ["| Argument | Meaning |", "|---|---|", *rows]
        for group in groups:
            flags = ", ".join(f"`{action.option_strings[0]}`" for action in group._group_actions)
            lines.append(f"| {flags} | {group.title} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
