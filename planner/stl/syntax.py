"""Rule text to lark's parse tree, and messages that point at a place in the text."""

import hashlib
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache
from io import BytesIO
from pathlib import Path

import lark
from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from planner.errors import InputError
from planner.files.atomic import write_whole

MAX_CHARACTERS = 200_000
MAX_TOKENS = 30_000

_GRAMMAR = Path(__file__).with_name("grammar.lark")
_COMMENT_OR_QUOTE = re.compile(r'"[^"\n]*"|(//|#)[^\n]*|/\*(.*?\*/)?', re.DOTALL)
_BINARY = {"_XOR", "_IFF", "_IMPLIES", "_OR", "_AND", "_SINCE", "_UNLESS", "_UNTIL"}
_BINARY |= {"COMPARE", "PLUS", "MINUS", "TIMES", "DIVIDE"}
_ENDS_A_FORMULA = {"NUMBER", "UNIT", "TRUTH", "NAME", "RPAR"}
_LOOK_LIKE_NAMES = {*"FGHOSUWXY", "next", "prev"}
_CHARACTER_HINTS = {
    "^": "write a power as pow(a, b)",
    **dict.fromkeys("{}", "this is not planner's rule language, which docs/stl.md describes"),
    "\u2212": "write a minus as -",
    "\u2264": "write <=",
    "\u2265": "write >=",
    **dict.fromkeys("\"'\u201c\u201d", 'put a name between two plain quotes: "Old Mill"'),
}
ENDLESS = frozenset({"inf", "infinity"})

_BREACH_WINDOWS = ("alw", "ev", "hist")
_TAKE_INTERVALS = {"WINDOW", "_UNTIL", "_UNLESS", "_SINCE"}
_START_OPERANDS = {"LPAR", "LSQB", "NAME", "WINDOW", "NOT", "STEP"}
_END = Token("_END", "")


class RuleText:
    """Rule text with spaces in place of its comments, and the name by which messages call it."""

    def __init__(self, name: str, text: str):
        if len(text) > MAX_CHARACTERS:
            raise InputError(f"{name}: rule text may have at most {MAX_CHARACTERS:,} characters")
        self.name = name
        self.text = re.sub("\r\n?", "\n", text.removeprefix("\ufeff"))
        self.text = _COMMENT_OR_QUOTE.sub(self._blank, self.text)
        self._quotes: dict[tuple[int, int], str] = {}

    def error(self, at: Token | Tree, cause: str) -> InputError:
        start = at.start_pos if isinstance(at, Token) else at.meta.start_pos
        return self.error_at(start or 0, cause)

    def error_at(self, position: int, cause: str) -> InputError:
        if len(cause) > 300:  # it quotes a very long piece of the text
            cause = f"{cause[:150]}...{cause[-150:]}"
        return InputError(f"{self.place(position)}: {cause}")

    def place(self, position: int) -> str:
        line = self.text.count("\n", 0, position) + 1
        column = position - self.text.rfind("\n", 0, position)
        return f"{self.name}, line {line}, column {column}"

    def quote(self, tree: Tree) -> str:
        """The text of `tree`, on one line."""
        start, end = tree.meta.start_pos, tree.meta.end_pos
        if (start, end) not in self._quotes:  # one long call of min makes a node for each argument
            self._quotes[start, end] = " ".join(self.text[start:end].split())
        return self._quotes[start, end]

    def _blank(self, comment: re.Match[str]) -> str:
        if comment[0] == "/*":
            raise self.error_at(comment.start(), "this comment is never closed with */")
        return comment[0] if comment[0][0] == '"' else re.sub(".", " ", comment[0])


def statements(source: RuleText, units: Collection[str]) -> list[Tree]:
    # All at once, so that a missing bracket is blamed before the next statement, which it spoils.
    words = _respelled(source, list(_with_units(source, _tokens(source), units)))
    tokens = list(_join_lines(source, words))
    parser = _grammar().parse_interactive()
    for previous, token in zip([None, *tokens], tokens, strict=False):
        try:
            parser.feed_token(token)
        except UnexpectedToken:
            raise _unexpected(source, previous, token, units) from None
    return parser.feed_eof().children


@cache
def _grammar() -> Lark:
    """The parser. Its tables take 15 times as long to build as to load, so they are stored as bytecode is."""
    grammar = _GRAMMAR.read_text(encoding="utf-8")
    version = hashlib.sha256(f"{lark.__version__} {grammar}".encode()).hexdigest()[:16]
    stored = _GRAMMAR.parent / "__pycache__" / f"grammar.{version}.pickle"
    with suppress(OSError), stored.open("rb") as file:
        return Lark.load(file)
    parser = Lark(grammar, parser="lalr", lexer="basic", propagate_positions=True)
    parser.save(tables := BytesIO())
    with suppress(OSError, InputError):  # an install may be read-only
        write_whole(stored, tables.getvalue())
    return parser


def _tokens(source: RuleText) -> Iterator[Token]:
    try:
        for count, token in enumerate(_grammar().lex(source.text)):
            if count == MAX_TOKENS:
                raise source.error(token, f"rule text may have at most {MAX_TOKENS:,} words and symbols")
            yield token
    except UnexpectedCharacters as error:
        hint = f"; {_CHARACTER_HINTS[error.char]}" if error.char in _CHARACTER_HINTS else ""
        raise source.error_at(
            error.pos_in_stream or 0, f"unexpected character {error.char!r}{hint}"
        ) from None


def _with_units(source: RuleText, tokens: Iterator[Token], units: Collection[str]) -> Iterator[Token]:
    """Make one token of a unit that follows a number, such as `m/s`. An interval's units stay names."""
    spellings = re.compile("|".join(rf"{re.escape(unit)}(?!\w)" for unit in sorted(units, key=len)[::-1]))
    end, after_number, in_interval = 0, False, False
    for token in tokens:
        start = token.start_pos or 0
        if start < end:
            continue
        if units and after_number and not in_interval and (unit := spellings.match(source.text, start)):
            end = unit.end()
            token = token.update("UNIT", unit[0])
            token.end_pos = end
        after_number, in_interval = token.type == "NUMBER", token == "[" or (in_interval and token != "]")
        in_interval &= token not in ENDLESS  # which a round bracket may close
        yield token


def _join_lines(source: RuleText, tokens: Iterator[Token]) -> Iterator[Token]:
    """Drop the line breaks inside brackets and beside operators, and end the last statement."""
    opened: list[Token] = []
    previous = line_break = None
    for token in tokens:
        if token == "\n":
            if not opened and previous and previous.type in _ENDS_A_FORMULA:
                line_break = line_break or token
            continue
        if line_break and token.type not in _BINARY:
            yield line_break
        if token in ("(", "["):
            opened.append(token)
        elif opened and token in (")", "]"):
            opened.pop()
        yield token
        previous, line_break = token, None
    if opened:
        raise source.error(opened[-1], f"this '{opened[-1]}' is never closed")
    yield Token("_END", "", start_pos=previous.end_pos if previous else 0)


def _unexpected(source: RuleText, previous: Token | None, token: Token, units: Collection[str]) -> InputError:
    cause = f"unexpected '{token}'"
    if token.type == "_END":
        cause = f"the statement ends too soon, after '{previous}'"
    elif previous and previous.type != "_END":
        cause += f" after '{previous}'"
    operators = [word for word in (previous, token) if word and word in _LOOK_LIKE_NAMES]
    if operators:
        cause += f"; {operators[0]} is an operator, and can't be a name"
    elif token == "=":
        cause += "; compare with ==, and start each rule on its own line"
    elif token in ("AND", "OR", "NOT"):
        cause += f"; write {token.lower()}"
    elif units and previous and (previous.type, token.type) == ("NUMBER", "NAME"):
        cause += f"; the units are {', '.join(units)}"
    elif previous and (previous.type, token.type) == ("NAME", "NAME"):
        cause += '; quote a name that has spaces: "Old Mill"'
    return source.error(token, cause)


def _respelled(source: RuleText, tokens: list[Token]) -> Iterator[Token]:
    """Other tools' spellings that depend on their neighbours, as the tokens of ours.

    Each is taken only where our own language would refuse the text, so `ev` and `param` stay free as names.
    """
    padded, at, depth = [_END, *tokens, *[_END] * 3], 1, 0
    in_interval = in_parameters = False
    while at <= len(tokens):
        before, token, after = padded[at - 1 : at + 2]
        is_name, opens_list = token.type == "NAME", before.type == "_END" and after.type == "NAME"
        at += 1
        if is_name and padded[at : at + 2] == ["[", "t"]:  # x[t]
            if padded[at + 2] != "]":
                raise source.error(
                    after, f"only {token}[t] is understood; for other moments, use prev and next"
                )
            at += 3
        elif token == "_" and after == "[" and before.type == "WINDOW":  # []_[0,1]
            continue
        elif is_name and token.endswith("_") and after == "[":  # alw_[0,1]
            token = _operator(token, token[:-1])
        elif token in _BREACH_WINDOWS and after.type in _START_OPERANDS and not in_interval:
            token = token.update("WINDOW")
        elif token == "signal" and opens_list:
            while padded[at].type == "NAME" or padded[at] == ",":
                at += 1
            continue
        elif token == "param" and opens_list:
            token, in_parameters = token.update("_PARAM"), True
        elif token == "," and in_parameters and not depth:
            yield token.update("_END", ";")
            token = token.update("_PARAM", "param")
        elif token == ")" and in_interval and before in ENDLESS:  # [1,inf)
            token = token.update("RSQB", "]")
        depth += (token == "(") - (token == ")")
        in_interval = token == "[" or (in_interval and token != "]")
        in_parameters &= token.type != "_END"
        yield token


def _operator(token: Token, word: str) -> Token:
    kind = "WINDOW" if word in _BREACH_WINDOWS else next(_grammar().lex(word), token).type
    return token.update(kind, word) if kind in _TAKE_INTERVALS else token
