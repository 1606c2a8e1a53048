"""Rule text to lark's parse tree, and messages that point at a place in the text."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from planner.errors import InputError

MAX_CHARACTERS = 200_000

_BINARY = {"_XOR", "_IFF", "_IMPLIES", "_OR", "_AND", "_SINCE", "_UNLESS", "_UNTIL"}
_BINARY |= {"COMPARE", "PLUS", "MINUS", "TIMES", "DIVIDE"}
_ENDS_A_FORMULA = {"NUMBER", "TRUTH", "NAME", "RPAR"}
_CHARACTER_HINTS = {
    "^": "write a power as pow(a, b)",
    "\u2212": "write a minus as -",
    "\u2264": "write <=",
    "\u2265": "write >=",
}


@dataclass(frozen=True)
class Source:
    """Rule text, and the name by which messages call it."""

    name: str
    text: str

    def error(self, at: Token | Tree, cause: str) -> InputError:
        start = at.start_pos if isinstance(at, Token) else at.meta.start_pos
        return self.error_at(start or 0, cause)

    def error_at(self, position: int, cause: str) -> InputError:
        line = self.text.count("\n", 0, position) + 1
        column = position - self.text.rfind("\n", 0, position)
        return InputError(f"{self.name}, line {line}, column {column}: {cause}")

    def quote(self, tree: Tree) -> str:
        """The text of `tree` on one line, less its comments."""
        text = self.text[tree.meta.start_pos : tree.meta.end_pos]
        return " ".join(re.sub(r"(?s)/\*.*?\*/|(//|#)[^\n]*", " ", text).split())


def statements(source: Source) -> list[Tree]:
    if len(source.text) > MAX_CHARACTERS:
        raise InputError(f"{source.name}: rule text may have at most {MAX_CHARACTERS:,} characters")
    parser = _grammar().parse_interactive()
    previous = None
    for token in _join_lines(source, _tokens(source)):
        try:
            parser.feed_token(token)
        except UnexpectedToken:
            raise _unexpected(source, previous, token) from None
        previous = token
    return parser.feed_eof().children


@cache
def _grammar() -> Lark:
    return Lark.open_from_package(
        __package__, "grammar.lark", parser="lalr", lexer="basic", propagate_positions=True
    )


def _tokens(source: Source) -> Iterator[Token]:
    """The tokens, less comments."""
    try:
        for token in _grammar().lex(source.text):
            if token.type != "BLOCK_COMMENT":
                yield token
            elif not token[2:].endswith("*/"):
                raise source.error(token, "this comment is never closed with */")
    except UnexpectedCharacters as error:
        hint = f"; {_CHARACTER_HINTS[error.char]}" if error.char in _CHARACTER_HINTS else ""
        raise source.error_at(
            error.pos_in_stream or 0, f"unexpected character {error.char!r}{hint}"
        ) from None


def _join_lines(source: Source, tokens: Iterator[Token]) -> Iterator[Token]:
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
        elif opened and (token == ";" or (token == "=" and token.line != opened[-1].line)):
            break  # the next statement has begun
        yield token
        previous, line_break = token, None
    if opened:
        raise source.error(opened[-1], f"this '{opened[-1]}' is never closed")
    yield Token("_END", "", start_pos=previous.end_pos if previous else 0)


def _unexpected(source: Source, previous: Token | None, token: Token) -> InputError:
    if previous and previous.isidentifier() and previous.type not in _ENDS_A_FORMULA and token.type != "_END":
        return source.error(token, f"unexpected '{token}' after '{previous}', which is a keyword, not a name")
    if token.type == "_END" and previous:
        return source.error(token, f"the statement ends too soon, after '{previous}'")
    if token == "=":
        return source.error(token, "unexpected '='; compare with ==, and start each rule on its own line")
    if token.isidentifier() and token.type in _BINARY:
        return source.error(token, f"'{token}' is an operator, and needs a formula on each side")
    return source.error(
        token, f"unexpected '{token[:40]}'" + (f" after '{previous[:40]}'" if previous else "")
    )
