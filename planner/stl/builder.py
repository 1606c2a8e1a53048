"""Parse trees to formulas: resolve names, fold constants, and rewrite into the core operators."""

import math
import operator
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

from lark import Token, Tree

from planner.errors import InputError, did_you_mean
from planner.stl.core import Op
from planner.stl.formula import Formula
from planner.stl.syntax import ENDLESS, RuleText
from planner.stl.vocabulary import Dimension, Vocabulary, combined, in_words, of_kind

MAX_NODES = 10_000
MAX_DEPTH = 100

_OPERATORS = {
    spelling: op
    for op, spellings in {
        Op.ADD: "+",
        Op.SUBTRACT: "-",
        Op.MULTIPLY: "*",
        Op.DIVIDE: "/",
        Op.NOT: "not ! ~",
        Op.ALWAYS: "always G alw []",
        Op.EVENTUALLY: "eventually F ev <>",
        Op.HISTORICALLY: "historically H hist",
        Op.ONCE: "once O",
        Op.NEXT: "next X",
        Op.PREVIOUS: "prev Y",
        Op.STRONG_NEXT: "s_next sX",
        Op.STRONG_PREVIOUS: "s_prev sY",
    }.items()
    for spelling in spellings.split()
}
_FOLD: dict[Op, Callable[..., float]] = {
    Op.NEGATE: operator.neg,
    Op.ADD: operator.add,
    Op.SUBTRACT: operator.sub,
    Op.MULTIPLY: operator.mul,
    Op.DIVIDE: operator.truediv,
    Op.ABS: abs,
    Op.SQRT: math.sqrt,
    Op.EXP: math.exp,
    Op.POW: math.pow,
    Op.MIN: min,
    Op.MAX: max,
}
_ARGUMENTS = {"abs": 1, "sqrt": 1, "exp": 1, "pow": 2, "min": 2, "max": 2, "rise": 1, "fall": 1}
_PER_SECOND = {"min": 1 / 60, "s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_TOO_DEEP = f"a formula may nest at most {MAX_DEPTH} operators deep"

_ARITHMETIC = {*_FOLD, Op.NUMBER, Op.SIGNAL}

Interval = tuple[float, float] | None


@dataclass(frozen=True)
class Built:
    """A formula, measured as if each name and each shared operand were written out in full."""

    formula: Formula
    is_arithmetic: bool
    nodes: int = 1
    depth: int = 0
    dimension: Dimension | None = None
    """What it measures, or None where nothing says so."""
    unit: str = ""
    """The first unit that a number in it carries. Only where there is one is its dimension checked."""


class Builder:
    """Builds the formulas of one text.

    For each rule of `grammar.lark` it has a method of that name, which takes the tree and its children.
    """

    def __init__(
        self,
        source: RuleText,
        signals: Collection[str] | None,
        constants: Mapping[str, float],
        vocabulary: Vocabulary,
    ):
        self.source, self.signals, self.vocabulary = source, signals, vocabulary
        self.names = {
            name: self._predefined(name, Formula(Op.NUMBER, number=float(value), text=name))
            for name, value in constants.items()
        }
        self.used: set[str] = set()
        """Those of the `names` that a statement has used."""
        self.words_used: dict[str, Token] = {}
        """The first use of each of the vocabulary's definitions. The next three are as in a `RuleSet`."""
        self.first_uses: dict[str, str] = {}
        self.words_by_signal: dict[str, str] = {}
        self.measured: set[str] = set()
        self._nesting = 0

    def build(self, tree: Tree) -> Built:
        if self._nesting > MAX_DEPTH:
            raise self.source.error(tree, _TOO_DEEP)
        self._nesting += 1
        built = getattr(self, f"_{tree.data}")(tree, *tree.children)
        self._nesting -= 1
        return built

    def constant(self, tree: Tree) -> Built:
        built = self._quantity(tree)
        if built.formula.op is not Op.NUMBER:
            raise self.source.error(tree, f"'{self.source.quote(tree)}' must be a constant number")
        return built

    # Leaves

    def _number(self, tree: Tree, digits: Token, spelling: Token | None) -> Built:
        if spelling is None:
            return self._finite(tree, float(digits))
        if spelling not in self.vocabulary.units:
            raise self.source.error(spelling, f"unexpected '{spelling}' after '{digits}'")
        kind, size = self.vocabulary.units[str(spelling)]
        return replace(self._finite(tree, float(digits) * size), dimension=of_kind(kind), unit=str(spelling))

    def _truth(self, tree: Tree, word: Token) -> Built:
        number = math.inf if word.lower() == "true" else -math.inf
        return Built(Formula(Op.NUMBER, number=number, text=str(word)), is_arithmetic=False)

    def _name(self, tree: Tree, token: Token) -> Built:
        name = str(token)
        if name in self.names:
            self.used.add(name)
            return self.names[name]
        if name in self.vocabulary.definitions:
            self.words_used.setdefault(name, token)
            formula = self._ask(token, self.vocabulary.definitions[name])
            self.words_by_signal = dict.fromkeys(formula.signals, name) | self.words_by_signal
            return self._read(tree, name, formula)
        if self.signals is not None and name not in self.signals:
            known = [*sorted(self.signals), *self.names, *self.vocabulary.definitions]
            hint = did_you_mean(name, known) if known else "there are no signals"
            raise self.source.error(token, f"{name!r} is not a signal or an earlier name; {hint}")
        return self._read(tree, name, Formula(Op.SIGNAL, signal=name, text=name))

    def _lookup(self, tree: Tree, function: Token, *arguments: Any) -> Built:
        """A call such as `inside(village)`, which is a signal of its own."""
        argument, *more = arguments
        if more or not (isinstance(argument, Token) or argument.data == "name"):
            cause = f'{function} takes one name; quote an unusual one, as in {function}("St-Paul 2")'
            raise self.source.error(tree, cause)
        name = argument[1:-1] if isinstance(argument, Token) else argument.children[0]
        signal = self._ask(argument, self.vocabulary.lookups[str(function)], str(name))
        formula = Formula(Op.SIGNAL, signal=signal, text=self.source.quote(tree))
        return self._read(tree, str(function), formula)

    def _ask(self, place: Token | Tree, word: Callable[..., Any], *arguments: str) -> Any:
        """Call a word of the vocabulary, and blame `place` if it refuses."""
        try:
            return word(*arguments)
        except InputError as error:
            raise self.source.error(place, str(error)) from None

    def _read(self, tree: Tree, name: str, formula: Formula) -> Built:
        """Note that the text reads the signals of `formula` here, under this `name`."""
        for signal in sorted(formula.signals - self.first_uses.keys()):
            self.first_uses[signal] = self.source.place(tree.meta.start_pos)
        return self._predefined(name, formula)

    def _predefined(self, name: str, formula: Formula) -> Built:
        kind = self.vocabulary.kinds.get(name)
        dimension = None if kind is None else of_kind(kind)
        if formula.op is Op.SIGNAL:  # it may stand as a predicate, as `inside(village)` does
            formula = replace(formula, unit=self.vocabulary.unit_for(dimension))
        return Built(formula, formula.op in _ARITHMETIC, *_size(formula), dimension)

    # Arithmetic and comparisons

    def _signed(self, tree: Tree, sign: Token, operand: Tree) -> Built:
        quantity = self._quantity(operand)
        return self._calculate(tree, Op.NEGATE, quantity) if sign == "-" else quantity

    def _arithmetic(self, tree: Tree, left: Tree, symbol: Token, right: Tree) -> Built:
        return self._calculate(tree, _OPERATORS[str(symbol)], self._quantity(left), self._quantity(right))

    def _call(self, tree: Tree, token: Token, *arguments: Tree) -> Built:
        name = str(token)
        if name in self.vocabulary.lookups:
            return self._lookup(tree, token, *arguments)
        if name not in _ARGUMENTS:
            known = [*_ARGUMENTS, *self.vocabulary.lookups, *filter(str.isidentifier, _OPERATORS)]
            raise self.source.error(token, f"{name!r} is not a function; {did_you_mean(name, known)}")
        if isinstance(arguments[0], Token):
            raise self.source.error(arguments[0], f"{name} takes no name in quotes")
        if name in ("min", "max") and len(arguments) > 2:
            quantities = map(self._quantity, arguments)
            return reduce(lambda a, b: self._calculate(tree, Op[name.upper()], a, b), quantities)
        if len(arguments) != _ARGUMENTS[name]:
            wanted = "one argument" if _ARGUMENTS[name] == 1 else "two arguments"
            raise self.source.error(token, f"{name} takes {wanted}, not {len(arguments)}")
        if name in ("rise", "fall"):
            return self._edge(tree, self.build(arguments[0]), rising=name == "rise")
        return self._calculate(tree, Op[name.upper()], *map(self._quantity, arguments))

    def _comparison(self, tree: Tree, left: Tree, symbol: Token, right: Tree, *more: Any) -> Built:
        if more:
            raise self.source.error(more[0], "comparisons don't chain; write a < b and b < c")
        a, b = self._quantity(left), self._quantity(right)
        self._check_alike(tree, a, b)
        sides = (b, a) if symbol[0] == "<" else (a, b)
        built = self._node(tree, Op.GREATER if symbol[0] in "<>" else Op.EQUAL, *sides)
        written = a.unit or b.unit
        name, size = self.vocabulary.unit_for(b.dimension if a.dimension is None else a.dimension, written)
        unit = name, (size if written or not name else _scale(built.formula))
        built = replace(built, formula=replace(built.formula, or_equal=symbol in ("<=", ">="), unit=unit))
        return self._node(tree, Op.NOT, built) if symbol[0] == "!" else built

    # Logic

    def _unary(self, tree: Tree, word: Token, operand: Tree) -> Built:
        return self._node(tree, _OPERATORS[str(word)], self.build(operand))

    def _all(self, tree: Tree, *operands: Tree) -> Built:
        return self._node(tree, Op.AND, *map(self.build, operands))

    def _any(self, tree: Tree, *operands: Tree) -> Built:
        return self._node(tree, Op.OR, *map(self.build, operands))

    def _implies(self, tree: Tree, left: Tree, right: Tree, *more: Tree) -> Built:
        if more:
            cause = "a -> b -> c is read both ways; add parentheses: a -> (b -> c) or (a -> b) -> c"
            raise self.source.error(tree, cause)
        return self._implication(tree, self.build(left), self.build(right))

    def _iff(self, tree: Tree, left: Tree, right: Tree) -> Built:
        p, q = self.build(left), self.build(right)
        return self._node(tree, Op.AND, self._implication(tree, p, q), self._implication(tree, q, p))

    def _xor(self, tree: Tree, left: Tree, right: Tree) -> Built:
        return self._node(tree, Op.NOT, self._iff(tree, left, right))

    def _implication(self, tree: Tree, p: Built, q: Built) -> Built:
        return self._node(tree, Op.OR, self._node(tree, Op.NOT, p), q)

    # Time

    def _windowed(self, tree: Tree, word: Token, interval: Tree | None, operand: Tree) -> Built:
        seconds = self._seconds(interval)
        return self._node(tree, _OPERATORS[str(word)], self.build(operand), interval=seconds)

    def _until(self, tree: Tree, left: Tree, interval: Tree | None, right: Tree) -> Built:
        p, q = self.build(left), self.build(right)
        return self._node(tree, Op[tree.data.upper()], p, q, interval=self._seconds(interval))

    _since = _until

    def _unless(self, tree: Tree, left: Tree, interval: Tree | None, right: Tree) -> Built:
        p, seconds, q = self.build(left), self._seconds(interval), self.build(right)
        always = self._node(tree, Op.ALWAYS, p, interval=seconds and (0.0, seconds[1]))
        return self._node(tree, Op.OR, always, self._node(tree, Op.UNTIL, p, q, interval=seconds))

    def _edge(self, tree: Tree, p: Built, rising: bool) -> Built:
        not_p = self._node(tree, Op.NOT, p)
        now, before = (p, not_p) if rising else (not_p, p)
        return self._node(tree, Op.AND, now, self._node(tree, Op.PREVIOUS, before))

    def _seconds(self, interval: Tree | None) -> Interval:
        if interval is None:
            return None
        children: list[Any] = interval.children
        first, first_unit, last, last_unit = children
        # As in rtamt, [100, 200ms] is all in milliseconds.
        start = self._bound(first, first_unit or last_unit)
        if self.source.quote(last) in ENDLESS - self.names.keys():
            return (start, math.inf) if start else None
        end = self._bound(last, last_unit)
        if start > end:
            raise self.source.error(interval, f"the interval {self.source.quote(interval)} is reversed")
        return start, end

    def _bound(self, tree: Tree, unit: Token | None) -> float:
        if unit and unit not in _PER_SECOND:
            raise self.source.error(unit, f"'{unit}' is not a unit; choose from {', '.join(_PER_SECOND)}")
        bound = self.constant(tree)
        if bound.unit and bound.dimension not in (None, of_kind("time")):
            raise self.source.error(tree, f"'{bound.formula.text}' is not a time")
        number = bound.formula.number
        if not 0 <= number < math.inf:
            raise self.source.error(
                tree, f"an interval's bounds must be finite and at least 0, not {number:g}"
            )
        return number / _PER_SECOND[unit or "s"]

    # Nodes

    def _quantity(self, tree: Tree) -> Built:
        built = self.build(tree)
        if not built.is_arithmetic:
            raise self.source.error(
                tree, f"'{self.source.quote(tree)}' is a formula, where a number is needed"
            )
        return built

    def _calculate(self, tree: Tree, op: Op, *operands: Built) -> Built:
        dimension, unit = self._dimension(tree, op, *operands), operands[0].unit or operands[-1].unit
        return replace(self._folded(tree, op, *operands), dimension=dimension, unit=unit)

    def _dimension(self, tree: Tree, op: Op, a: Built, b: Built | None = None) -> Dimension | None:
        if b is None:
            return None if op is Op.EXP else combined((a.dimension, 0.5 if op is Op.SQRT else 1))
        if op is Op.POW:
            return combined((a.dimension, b.formula.number)) if b.formula.op is Op.NUMBER else None
        if op in (Op.MULTIPLY, Op.DIVIDE):
            factors = [(a, 1), (b, 1 if op is Op.MULTIPLY else -1)]
            measured = [(each.dimension, power) for each, power in factors if not _is_bare(each)]
            return combined(*measured) if measured else None
        self._check_alike(tree, a, b)
        known = {a.dimension, b.dimension} - {None}
        return known.pop() if len(known) == 1 else None

    def _check_alike(self, tree: Tree, a: Built, b: Built) -> None:
        """Refuse to add or compare different dimensions, if a unit is written on either side."""
        if not (a.unit or b.unit):
            return
        self.measured |= a.formula.signals | b.formula.signals
        if a.dimension is not None and b.dimension is not None and a.dimension != b.dimension:
            cause = f"'{a.formula.text}' is {in_words(a.dimension)}, but '{b.formula.text}' is "
            raise self.source.error(tree, cause + in_words(b.dimension))

    def _folded(self, tree: Tree, op: Op, *operands: Built) -> Built:
        if any(operand.formula.op is not Op.NUMBER for operand in operands):
            return self._node(tree, op, *operands)
        try:
            number = _FOLD[op](*(operand.formula.number for operand in operands))
        except (ArithmeticError, ValueError):
            number = math.nan
        return self._finite(tree, number)

    def _finite(self, tree: Tree, number: float) -> Built:
        text = self.source.quote(tree)
        if not math.isfinite(number):
            raise self.source.error(tree, f"'{text}' is not a finite number")
        return Built(Formula(Op.NUMBER, number=number, text=text), is_arithmetic=True)

    def _node(self, tree: Tree, op: Op, *operands: Built, interval: Interval = None) -> Built:
        nodes = 1 + sum(operand.nodes for operand in operands)
        depth = 1 + max(operand.depth for operand in operands)
        if nodes > MAX_NODES:
            raise self.source.error(
                tree, f"with its names written out, a formula may have at most {MAX_NODES:,} nodes"
            )
        if depth > MAX_DEPTH:
            raise self.source.error(tree, _TOO_DEEP)
        formulas = tuple(operand.formula for operand in operands)
        formula = Formula(op, formulas, interval=interval, text=self.source.quote(tree))
        return Built(formula, op in _FOLD, nodes, depth)


def _is_bare(built: Built) -> bool:
    """Whether it is a number with no unit, which as a factor changes no dimension."""
    return built.formula.op is Op.NUMBER and built.dimension is None


def _scale(formula: Formula) -> float:
    """The factor that bare numbers put on the signals' unit: 0.01 in `abs(track) * 0.01 < 0.2`."""
    if formula.op in (Op.MULTIPLY, Op.DIVIDE):
        return _FOLD[formula.op](*(abs(each.number) or _scale(each) for each in formula.operands)) or 1.0
    scales = [_scale(each) for each in formula.operands if each.signals] or [1.0]
    return 1.0 if 1.0 in scales else scales[0]


def _size(formula: Formula) -> tuple[int, int]:
    """The number of a formula's nodes, and its depth."""
    sizes = [_size(operand) for operand in formula.operands]
    return 1 + sum(nodes for nodes, _ in sizes), max((depth + 1 for _, depth in sizes), default=0)
