"""The manual's pages, and the code in them."""

import re
from pathlib import Path
from textwrap import dedent

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)


def blocks(page):
    """The language and the text of each fenced block."""
    return [(language, dedent(code)) for language, code in FENCE.findall(page.read_text(encoding="utf-8"))]


def prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))
