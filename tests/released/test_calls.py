import inspect
from pathlib import Path
from pkgutil import resolve_name

import pytest

CALLS = Path(__file__).with_name("calls.txt").read_text().splitlines()[1:]


@pytest.mark.parametrize("call", CALLS, ids=lambda call: call.split()[0])
def test_a_released_call_still_binds_by_position_and_by_name(call):
    (name, *positional), keywords = (part.split() for part in call.split("*"))
    signature, named = inspect.signature(resolve_name(name)), {word: word for word in positional + keywords}
    assert signature.bind(*positional, **{word: word for word in keywords}).arguments == named
    assert signature.bind(**named).arguments == named
