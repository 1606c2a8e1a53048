import numpy as np
import pytest

from planner.data.rows import parse_rows
from planner.data.scanner import scan


@pytest.mark.parametrize("layout", ["{!r}", "{:.18e}", "{:.3f}", "{:.0f}"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_every_number_has_the_bits_that_python_gives_it(layout, line_end):
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(2000, 7)) * 10.0 ** rng.integers(-20, 9, (2000, 7))
    numbers[:, 5:] = numbers[np.arange(2000) // 3, 5:]
    cells = [[layout.format(number) for number in row] for row in numbers.tolist()]
    found = scan(line_end.join(map(" ".join, cells)).encode())
    assert found.tobytes() == np.array([[float(cell) for cell in row] for row in cells]).tobytes()


def test_damaged_text_is_read_rightly_or_left_to_the_careful_reader():
    rng, read = np.random.default_rng(0), 0
    clean = b"1 22 -3.5 4e-05 0.123456789012 1.25 -2.5\n" * 3
    for _ in range(3000):
        text, at = bytearray(clean), rng.integers(len(clean))
        text[at : at + rng.integers(3)] = bytes(
            rng.choice(list(b"019 .-+e\n\r,x\0\xff"), rng.integers(3)).tolist()
        )
        text = bytes(text[: rng.choice([len(text), rng.integers(len(text))])])
        if (found := scan(text)) is not None:
            assert found.tolist() == [
                list(map(float, line.split(b" "))) for line in text.splitlines() if line
            ]
            read += 1
    assert read > 100


def test_more_digits_than_64_bits_hold_and_many_aircraft():
    text = "".join(f"0 {99 - aircraft} 0.{'3' * 19} 0 0 0 0\n" for aircraft in range(100))
    for content in text, text.replace("333 ", "333333 "):
        rows = parse_rows(content.encode(), "1.txt")
        assert rows[1].tolist() == list(range(100)) and (rows[2] == 1 / 3).all()
