import pickle
import re

import numpy as np
import pytest

from planner import stl
from planner.errors import InputError
from planner.stl import syntax
from planner.stl.core import Op
from tests.stl.formulas import random_formula, random_trace


@pytest.mark.parametrize(
    "spellings",
    [
        ("not a", "!a", "~a"),
        ("a and b", "a & b", "a&&b", r"a /\ b"),
        ("a or b", "a | b", "a||b", r"a \/ b"),
        ("a implies b", "a->b", "a=>b", "not a or b"),
        ("a iff b", "a<->b", "a <=> b"),
        ("always a", "G a", "G(a)", "alw a", "alw (a[t])", "[] a", "G[0,inf] a", "signal a, b\nr := alw a"),
        ("F[1,inf] a", "ev_[1, inf) a", "<>_[1,infinity] a", "F_[1:inf] a", "F[1,inf)(a)"),
        ("F[60,120] a", "F[1,2min] a", "param i = 1, j = max(1, 120)\nparam i = 60\nev_[i, j] a[t]"),
        ("a U[1,2] H b", "a until_[1,2] hist b", "a\n  U_[1,2] hist(b)"),
        ("eventually[1,2] a", "F[1:2]a", "F [1s, 2 s] a", "F[1000,2000ms] a", "F[1e6us,2] a", "F[1,2*1] a"),
        ("a until b", "a U b"),
        ("a unless[1,2] b", "a W[1,2] b", "G[0,2] a or a U[1,2] b"),
        ("historically once a", "H O a"),
        ("a since b", "a S b"),
        ("next prev s_next s_prev a", "X Y sX sY a"),
        ("a < b", "b > a"),
        ("a <= b", "b >= a"),
        ("a != b", "a !== b", "not a == b"),
        ("a<-1", "a < -(+1.)", "a < -.1e1", "a < sqrt(pow(2, 2)) - max(1, 2, 3)"),
        ("G a", "// one\nG /* two\n*/ a # three", "\ufeffG\u00a0a;\r\n", ";\n\nrule = G a;;"),
    ],
)
def test_spellings_of_one_formula(spellings):
    assert len({stl.parse(text) for text in spellings}) == 1


@pytest.mark.parametrize(
    ("text", "grouped"),
    [
        ("a - b + c * -d / e > 0", "((a - b) + ((c * (-d)) / e)) > 0"),
        ("G a > 0 U not b > 0", "(G (a > 0)) U (not (b > 0))"),
        (
            "a xor b iff c -> d or e and f S g W h U i",
            "a xor (b iff (c -> (d or (e and (f S (g W (h U i)))))))",
        ),
        ("a U b U c", "(a U b) U c"),
    ],
)
def test_precedence(text, grouped):
    assert stl.parse(text) == stl.parse(grouped)


@pytest.mark.parametrize("text", ["G(a\n> 0\n\nand b)", "G(a > 0 and // why\n b)", "r =\nG\n(a > 0 and b)"])
def test_a_statement_continues_while_it_is_incomplete(text):
    assert stl.parse(text) == stl.parse("G(a > 0 and b)")


def test_a_line_that_starts_with_a_binary_operator_continues_the_last():
    rules = stl.parse_rules("r = a\n  - b > 0\n  // why\n\n  and c\n(d)\n!e").rules
    assert list(rules.values()) == [stl.parse(text) for text in ("a - b > 0 and c", "d", "!e")]


def test_names_may_start_like_keywords():
    names = {"Gx", "F_1", "order", "android", "nothing", "s", "ms", "input", "constant", "min", "höhe"}
    names |= {"alw", "ev", "ev_", "param", "signal", "inf", "_"}
    assert stl.parse(" and ".join(names)).signals == names


def test_other_tools_words_stay_free_as_names():
    text = "const inf = 2; const ev = 500\nparam = x\nsignal = F[0,inf] param and G[0, ev ms] x"
    assert stl.parse(text) == stl.parse("F[0,2] x and G[0,0.5] x")


def test_rules_are_the_statements_that_no_other_uses():
    text = (
        "const float k = 2; const idle = 1\noff = abs(track)\nsquare = off < k\nb = G square\na = F(off > 1)"
    )
    rule_set = stl.parse_rules(text)
    assert rule_set.rules == {"b": stl.parse("G(abs(track) < 2)"), "a": stl.parse("F(abs(track) > 1)")}
    assert list(rule_set.rules) == ["b", "a"]
    assert list(rule_set.named) == ["k", "idle", "off", "square", "b", "a"]
    assert rule_set.text == text


def test_bare_formulas_get_names_that_are_free():
    assert list(stl.parse_rules("G a; rule_2 = G b; G c").rules) == ["rule", "rule_2", "rule_3"]


def test_a_rule_may_be_named_for_its_signal():
    assert stl.parse_rules("speed = G(speed < 40)", signals=["speed"]).rules["speed"].signals == {"speed"}


def test_predefined_constants_are_folded():
    rule = stl.parse_rules("F[0,hold](x > 2 * top)", signals=["x"], constants={"hold": 5, "top": 3}).rules[
        "rule"
    ]
    assert rule == stl.parse("F[0,5](x > 6)")
    assert rule.operands[0].operands[1].op is Op.NUMBER


def test_a_misspelt_signal_gets_its_place_and_a_suggestion():
    with pytest.raises(InputError, match=r"^my\.stl, line 2, column 9: 'heigth' .* did you mean 'height'\?$"):
        stl.parse_rules("// low\r\nlow = G(heigth < 1)", "my.stl", signals=["height", "speed"])


@pytest.mark.parametrize(
    ("text", "place", "cause"),
    [
        ("G(x > 0", (1, 2), "'(' is never closed"),
        ("a = G(x > 0\nb = F(x > 1)", (1, 6), "'(' is never closed"),
        ("G(x > 0))", (1, 9), "unexpected ')'"),
        ("x > 0 and\n", (1, 10), "ends too soon, after 'and'"),
        ("x > 0 /* and\ny > 0", (1, 7), "comment is never closed"),
        ("x /*/", (1, 3), "comment is never closed"),
        ("x > 0 $ y", (1, 7), "unexpected character '$'"),
        ("x^2 > 1", (1, 2), "pow(a, b)"),
        ("G(x = 0)", (1, 5), "compare with =="),
        ("x > 0 AND y > 0", (1, 7), "write and"),
        ("G(Y > 0)", (1, 5), "Y is an operator"),
        ("S = G x", (1, 1), "S is an operator"),
        ("x > 5 km", (1, 7), "unexpected 'km' after '5'"),
        ("x nand y", (1, 3), "unexpected 'nand' after 'x'"),
        ("a -> b -> c", (1, 1), "add parentheses"),
        ("0 < x < 1", (1, 7), "comparisons don't chain"),
        ("(x > 0) + 1 > 0", (1, 2), "'x > 0' is a formula, where a number is needed"),
        ("x > true", (1, 5), "where a number is needed"),
        ("alwys(x > 0)", (1, 1), "did you mean 'always'?"),
        ("pow(x) > 0", (1, 1), "pow takes two arguments, not 1"),
        ("G[5,2] x", (1, 2), "[5,2] is reversed"),
        ("G[-1,2] x", (1, 3), "at least 0"),
        ("G[0,x] x", (1, 5), "'x' must be a constant"),
        ("G[0,2ft] x", (1, 6), "'ft' is not a unit"),
        ("G[inf,inf] x", (1, 3), "'inf' must be a constant"),
        ("G(x[t-1] > 0)", (1, 4), "use prev and next"),
        ("a = G x\nparam a = 1", (2, 1), "'a' is already defined"),
        ('abs("x") > 1', (1, 5), "takes no name in quotes"),
        ("x > 5°", (1, 6), "unexpected '°'"),
        ("x > 1 / 0", (1, 5), "'1 / 0' is not a finite number"),
        ("x > pow(-1, 0.5)", (1, 5), "not a finite number"),
        ("x > 1e999", (1, 5), "not a finite number"),
        ("const k = x; G k", (1, 11), "must be a constant"),
        ("const flaot k = 1; G k", (1, 7), "'flaot' is not a type"),
        ("a = G x\na = F x", (2, 1), "'a' is already defined"),
    ],
)
def test_errors_point_at_the_line_and_column(text, place, cause):
    with pytest.raises(InputError) as caught:
        stl.parse(text)
    assert str(caught.value).startswith("<text>, line {}, column {}: ".format(*place))
    assert cause in str(caught.value)


@pytest.mark.parametrize("text", ["", " \n// nothing\n", "const float k = 2"])
def test_text_without_a_rule_is_refused(text):
    with pytest.raises(InputError, match="no rule"):
        stl.parse_rules(text)


def test_parse_does_not_choose_among_several_rules():
    with pytest.raises(InputError, match="found 2"):
        stl.parse("G x; F x")


def chain(statement, length):
    return "a0 = x\n" + "".join(f"a{n + 1} = {statement.format(f'a{n}')}\n" for n in range(length))


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("G " * 101 + "x", "100 operators deep"),
        ("-" * 5_000 + "x", "100 operators deep"),
        ("x" + " + x" * 5_000, "100 operators deep"),
        (chain("G {0}", 101), "100 operators deep"),
        (chain("{0} and {0}", 60), "10,000 nodes"),
        ("x" + " iff x" * 14, "10,000 nodes"),
        ("rise(" * 14 + "x" + ")" * 14, "10,000 nodes"),
        (chain("{0} and {0}", 12) + "G a12; F a12", "10,000 nodes in all"),
        ("(" * 15_000 + "x" + ")" * 15_000, "30,000 words and symbols"),
        ("x" + " " * 200_000, "200,000 characters"),
    ],
    ids=lambda value: value[:24],
)
def test_limits_count_the_expanded_formula(text, limit):
    with pytest.raises(InputError, match=limit):
        stl.parse_rules(text)


def test_the_deepest_formula_can_be_used():
    formula = stl.parse("(" * 2_000 + "x U (" * 100 + "x" + ")" * 2_100)
    assert pickle.loads(pickle.dumps(formula)) in {formula}
    assert formula.explain({"x": [2, 1]}) == stl.Verdict(2, 0, "x")


def test_damaged_text_is_scored_or_refused_with_its_place():
    rng = np.random.default_rng(8)
    pieces = [*"()[],:;=<>-!&\n#.e0$\0 ", "/*", "*/", "const ", "abs", " U ", "ms", "1e308", ""]
    signals, scored = random_trace(rng, 5), 0
    for _ in range(1_500):
        text = random_formula(rng, depth=2)
        at = rng.integers(len(text))
        text = text[:at] + pieces[rng.integers(len(pieces))] + text[at + rng.integers(3) :]
        try:
            rules = stl.parse_rules(text, signals=signals).rules
        except InputError as error:
            assert re.fullmatch(r"<text>(, line \d+, column \d+: .+|: there is no rule in it)", str(error))
            continue
        scored += all(rule.robustness(signals).shape == (5,) for rule in rules.values())
    assert scored > 50


@pytest.mark.parametrize("text", ["a\r))", "a\n]", "abs" * 600 + "(x)", "9" * 2_000], ids=range(4))
def test_a_message_is_one_short_line(text):
    with pytest.raises(InputError) as caught:
        stl.parse(text)
    assert re.fullmatch(".{20,400}", str(caught.value))


def test_real_rule_files_hold_one_rule_each(shared):
    signals = ["t", "x", "y", "height", "u", "v", "track", "speed", "climb"]
    found = {
        path.stem: stl.parse_rules(path.read_text(), signals=signals) for path in shared.glob("rules/*.stl")
    }
    assert found
    assert all(list(rule_set.rules) == [name] for name, rule_set in found.items())


@pytest.mark.parametrize("can_store", [True, False])
def test_the_stored_parser_follows_its_grammar(tmp_path, monkeypatch, can_store):
    grammar = tmp_path / "grammar.lark"
    monkeypatch.setattr(syntax, "_GRAMMAR", grammar)
    if not can_store:
        (tmp_path / "__pycache__").touch()
    for word in "ab":
        grammar.write_text(f'start: "{word}"')
        for _ in ("built", "loaded"):
            assert syntax._grammar.__wrapped__().parse(word).meta.end_pos == 1
    assert len(list(tmp_path.glob("*/*"))) == 2 * can_store
