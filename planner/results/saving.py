"""Pictures and reports go to a file or a URL, as runs do."""

from __future__ import annotations

from pathlib import Path

from planner.files.atomic import replacing
from planner.results.location import Place, locate


def save(file: str | Place, content: bytes) -> None:
    if not isinstance(place := locate(file), Path):
        place.write_bytes(content)
        return
    with replacing(place) as temporary:
        temporary.write_bytes(content)
