"""Read texts of rules: which names each defines, which of those are rules, and how several texts combine."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any

from lark import Token, Tree

from planner.errors import InputError
from planner.files.text import read_text
from planner.stl.builder import MAX_NODES, Builder, Built
from planner.stl.formula import Formula
from planner.stl.syntax import RuleText, statements
from planner.stl.vocabulary import Vocabulary

_UNNAMED = re.compile(r"rule(_\d+)?")  # what bare formulas are called, anew in each text
_TYPE = "(float|int|long)"
_DECLARATION = re.compile(rf"((input|output) )?{_TYPE} \w+|specification \w+")


@dataclass(frozen=True)
class RuleSet:
    rules: dict[str, Formula]
    """The statements that no other uses, in order. Constants are never rules."""
    named: dict[str, Formula]
    """Every statement, in order."""
    text: str
    first_uses: dict[str, str] = field(default_factory=dict, compare=False)
    """Where each signal is first read, for messages: `slow.stl, line 2, column 10`."""
    measured: frozenset[str] = field(default=frozenset(), compare=False)
    """The signals that are weighed against a number with a unit."""
    words_by_signal: dict[str, str] = field(default_factory=dict, compare=False)
    """For each signal that is read through a word of the vocabulary, the first such word."""

    @property
    def is_timed(self) -> bool:
        """Whether any rule has an interval, and so depends on the period of the samples."""
        return any(part.interval for rule in self.rules.values() for part in rule.parts())


def parse(text: str) -> Formula:
    """The one rule in `text`, which may come after names that it uses."""
    rules = parse_rules(text).rules
    if len(rules) > 1:
        raise InputError(f"<text>: expected one rule but found {len(rules)}; parse_rules reads several")
    return next(iter(rules.values()))


def parse_rules(
    text: str,
    source: str = "<text>",
    signals: Collection[str] | None = None,
    constants: Mapping[str, float] | None = None,
    vocabulary: Vocabulary | None = None,
) -> RuleSet:
    """Read the statements in `text`, which messages call `source`.

    `constants` and a `vocabulary` predefine names. Any other name that no earlier statement defines is a
    signal, and must be among `signals` if they are given. Bare formulas are named rule, rule_2, and so on.
    """
    origin = RuleText(source, text)
    builder = Builder(origin, signals, constants or {}, vocabulary or Vocabulary())
    trees = statements(origin, builder.vocabulary.units)
    trees = [tree for tree in trees if not _is_declaration(origin, tree)]
    taken = {_name(tree) for tree in trees}
    default_names = (name for n in count(1) if (name := f"rule_{n}" if n > 1 else "rule") not in taken)

    named: dict[str, Built] = {}
    parameters: set[str] = set()  # which, as in Breach, may be set again
    for tree in trees:
        given = _name(tree)
        name = str(given or next(default_names))
        if name in named and not (tree.data == "parameter" and name in parameters):
            raise origin.error(tree, f"{name!r} is already defined")
        if name in builder.words_used:
            cause = (
                f"{name!r} is predefined, and this file defines it again below; move that up, or rename it"
            )
            raise origin.error(builder.words_used[name], cause)
        if tree.data == "parameter":
            parameters.add(name)
        body: Any = tree.children[-1]
        if tree.data != "definition":
            named[name] = builder.constant(body)
            builder.used.add(name)
        else:
            built = builder.build(body)
            placed = replace(built.formula, place=origin.place(body.meta.start_pos))
            named[name] = replace(built, formula=placed)
            builder.used.discard(name)  # earlier uses were of a predefined constant
        if given:
            builder.names[name] = named[name]

    rules = {name: built for name, built in named.items() if name not in builder.used}
    if not rules:
        raise InputError(f"{source}: there is no rule in it")
    if sum(built.nodes for built in rules.values()) > MAX_NODES:
        raise InputError(
            f"{source}: with names written out, the rules may have at most {MAX_NODES:,} nodes in all"
        )
    uses = builder.first_uses, frozenset(builder.measured), builder.words_by_signal
    return RuleSet(_formulas(rules), _formulas(named), text, *uses)


def read_rule_files(
    rules: Sequence[str | Path], watch: Sequence[str | Path], source: Callable[[str | Path], str] = str
) -> tuple[dict[str, str], dict[str, str]]:
    """The texts of `--rules` and those of `--watch`, each by the name that `source` gives its path."""
    planned, watched = ({source(path): read_text(path) for path in paths} for paths in (rules, watch))
    if both := planned.keys() & watched.keys():
        raise InputError(f"{min(both)} is named by --rules and by --watch; choose one")
    return planned, watched


def named_apart(rules: Mapping[str, Formula], source: str, origins: dict[str, str]) -> dict[str, Formula]:
    """The `rules` of one `source`, under names that no earlier source has taken.

    `origins` has the source of each name so far, and gains these.
    """
    named = {}
    for name, rule in rules.items():
        if name in origins and _UNNAMED.fullmatch(name):
            name = f"{source}:{name}"
        if name in origins:
            raise InputError(f"{source}: the name {name!r} is taken by {origins[name]}; rename it")
        named[name], origins[name] = rule, source
    return named


def parse_sources(
    texts: Mapping[str, str], signals: Collection[str], origins: dict[str, str]
) -> dict[str, Formula]:
    """The rules of several `texts`, which are keyed by their sources. `origins` is as for `named_apart`."""
    rules: dict[str, Formula] = {}
    for source, text in texts.items():
        rules |= named_apart(parse_rules(text, source, signals).rules, source, origins)
    return rules


def _name(statement: Tree) -> Token | None:
    name: Any = statement.children[-2]
    return name


def _is_declaration(origin: RuleText, statement: Tree) -> bool:
    """Whether the statement can be skipped. The grammar leaves its words for us to check."""
    words: list[Any] = statement.children
    if statement.data == "constant" and len(words) == 3 and not re.fullmatch(_TYPE, words[0]):
        raise origin.error(words[0], f"'{words[0]}' is not a type; write const float {words[1]} = ...")
    if statement.data == "declaration" and not _DECLARATION.fullmatch(" ".join(words)):
        raise origin.error(words[1], f"unexpected '{words[1]}' after '{words[0]}'")
    return statement.data == "declaration"


def _formulas(built: dict[str, Built]) -> dict[str, Formula]:
    return {name: each.formula for name, each in built.items()}
