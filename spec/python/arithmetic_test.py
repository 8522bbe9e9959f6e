"""Random arithmetic on decimals of every width has the type and the digits that exact fractions give."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

import differential

from spec.bench.sql.server import Refused

ROW_COUNT = 40
TYPES = [
    (1, 0),
    (3, 3),
    (5, 2),
    (9, 4),
    (12, 2),
    (17, 9),
    (18, 0),
    (18, 6),
    (18, 18),
    (19, 0),
    (19, 10),
    (24, 4),
]
TYPES += [(28, 20), (37, 2), (38, 0), (38, 6), (38, 18), (38, 38)]
INTEGERS = {"int": (10, 2**31), "bigint": (20, 2**63)}
COMPARISONS = {"=": operator.eq, "<>": operator.ne, "<": operator.lt, ">=": operator.ge}


class Overflow(Exception):
    """`certain` is False if a NULL elsewhere in the expression may spare Lamina the step that overflows."""

    def __init__(self, certain=True):
        self.certain = certain


@dataclass
class Expression:
    text: str
    precision: int
    scale: int
    value: Callable  # Of a row: a Fraction or None.

    def operand(self, row):
        try:
            return self.value(row)
        except Overflow:
            raise Overflow(certain=False) from None


def bounded(precision, scale):
    return (precision, scale) if precision <= 38 else (38, max(38 - (precision - scale), min(scale, 6)))


def rounded(value, scale):
    units = math.floor(abs(value) * Fraction(10) ** scale + Fraction(1, 2))
    return (units if value >= 0 else -units) / Fraction(10) ** scale


def fit(value, precision, scale):
    if value is None:
        return None
    value = rounded(value, scale)
    if abs(value) >= 10 ** (precision - scale):
        raise Overflow
    return value


def spell(value, scale):
    if value is None:
        return None
    digits = str(abs(value) * 10**scale).rjust(scale + 1, "0")
    return ("-" if value < 0 else "") + (f"{digits[:-scale]}.{digits[-scale:]}" if scale else digits)


def result_type(symbol, a, b):
    whole_a, whole_b, places = a.precision - a.scale, b.precision - b.scale, max(a.scale, b.scale)
    quotient_places = max(6, a.scale + b.precision + 1)
    return bounded(
        *{
            "+": (places + max(whole_a, whole_b) + 1, places),
            "-": (places + max(whole_a, whole_b) + 1, places),
            "*": (a.precision + b.precision + 1, a.scale + b.scale),
            "/": (whole_a + b.scale + quotient_places, quotient_places),
            "%": (min(whole_a, whole_b) + places, places),
            "CASE": (places + max(whole_a, whole_b), places),
        }[symbol]
    )


def apply(symbol, x, y):
    if x is None or y is None or (symbol in "/%" and y == 0):
        return None
    if symbol == "%":
        return x - y * math.trunc(x / y)
    return {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}[symbol](x, y)


class ArithmeticTest(differential.Case):
    def setUp(self):
        super().setUp()
        self.rows = [{"id": id} for id in range(ROW_COUNT)]
        self.decimals = [self.add_column(f"d{p}_{s}", p, s, 10**p) for p, s in TYPES]
        self.integers = [self.add_column(f"an_{name}", p, 0, limit) for name, (p, limit) in INTEGERS.items()]
        types = [f"decimal({p},{s})" for p, s in TYPES] + list(INTEGERS)
        columns = self.decimals + self.integers
        listed = ", ".join(f"{column.text} {type}" for column, type in zip(columns, types, strict=True))
        values = ", ".join(
            f"({row['id']}, {', '.join(spell(each.value(row), each.scale) or 'NULL' for each in columns)})"
            for row in self.rows
        )
        self.execute(f"CREATE TABLE t (id int, {listed}); INSERT INTO t VALUES {values}; OPTIMIZE t")

    def units(self, limit):
        """Mostly short numbers, whose results fit; and those at the edges of types and of machine words."""
        digits = self.random.randint(1, len(str(limit - 1)))
        edges = [0, 1, limit - 1, 5 * 10 ** (digits - 1), 10**digits - 1, 2**63, 2**63 - 1, 2**64, 2**32]
        chosen = self.random.choice([self.random.randrange(10**digits)] * 15 + edges)
        return self.random.choice([1, 1, -1]) * min(chosen, limit - 1)

    def add_column(self, name, precision, scale, limit):
        for row in self.rows:
            row[name] = None if self.random.random() < 0.05 else Fraction(self.units(limit), 10**scale)
        return Expression(name, precision, scale, operator.itemgetter(name))

    def other_operand(self, depth):
        """Beside a decimal, integers and literals are decimals too."""
        roll = self.random.random()
        if roll < 0.7:
            return self.decimal(depth)
        if roll < 0.8:
            return self.random.choice(self.integers)
        scale = self.random.choice([0, 0, 1, 2, 7])
        units = self.random.randrange(10**scale, 10 ** (scale + self.random.randint(1, 9)))
        value = Fraction(units, 10**scale)
        return Expression(spell(value, scale), len(str(units)), scale, lambda _: value)

    def operands(self, depth):
        return self.random.sample([self.decimal(depth), self.other_operand(depth)], 2)

    def arithmetic(self, depth):
        symbol, (a, b) = self.random.choice("+-**//%"), self.operands(depth)
        type = result_type(symbol, a, b)
        return Expression(
            f"({a.text} {symbol} {b.text})",
            *type,
            lambda row: fit(apply(symbol, a.operand(row), b.operand(row)), *type),
        )

    def cast(self, depth):
        a, type = self.other_operand(depth), self.random.choice(TYPES)
        lenient = self.random.random() < 0.5

        def value(row):
            operand = a.operand(row)
            try:
                return fit(operand, *type)
            except Overflow:
                if lenient:
                    return None
                raise

        through_text = a in self.decimals and self.random.random() < 0.3
        text = f"CAST({a.text} AS string)" if through_text else a.text
        return Expression(f"{'TRY_' if lenient else ''}CAST({text} AS decimal{type})", *type, value)

    def choice(self, depth):
        """The branch that is not taken must raise nothing."""
        a, b = self.operands(depth)
        type = result_type("CASE", a, b)
        text = f"CASE WHEN id % 3 = 0 THEN {a.text} ELSE {b.text} END"
        return Expression(text, *type, lambda row: fit((b if row["id"] % 3 else a).value(row), *type))

    def sign(self, depth):
        a, (name, function) = self.decimal(depth), self.random.choice([("- ", operator.neg), ("abs", abs)])
        return Expression(
            f"({name}({a.text}))",
            a.precision,
            a.scale,
            lambda row: None if a.value(row) is None else function(a.value(row)),
        )

    def decimal(self, depth):
        if depth == 0:
            return self.random.choice(self.decimals)
        make = self.random.choice([self.arithmetic] * 5 + [self.cast, self.choice, self.sign])
        return make(self.random.randrange(depth))

    def evaluate(self, function):
        """By id, the results of the rows that have one; and the ids of those that must fail."""
        results, failing = {}, []
        for row in self.rows:
            try:
                results[row["id"]] = function(row)
            except Overflow as overflow:
                failing += [row["id"]] * overflow.certain
        return results, failing

    def expect(self, text, results, show=lambda cell: cell):
        def judge(answer):
            if isinstance(answer, Refused):
                return str(answer)
            found = {id: None if cell is None else show(cell) for id, cell in answer}
            for id, expected in results.items():
                if found.get(id, "no row") != expected:
                    named = {name: str(value) for name, value in self.rows[id].items() if name in text}
                    return f"{found.get(id, 'no row')!r} for {expected!r}, where {named}"

        if results:
            self.check(f"SELECT id, {text} FROM t WHERE id IN ({', '.join(map(str, results))})", judge)

    def expect_overflow(self, text):
        def judge(answer):
            if not isinstance(answer, Refused) or answer.code not in ("invalid", "limit"):
                return f"{answer} for an overflow"

        self.check(text, judge)

    def test_operators_and_casts(self):
        for _ in range(differential.rounds(300)):
            each = self.decimal(self.random.randint(1, 3))
            results, failing = self.evaluate(each.value)
            self.expect(each.text, {id: spell(value, each.scale) for id, value in results.items()})
            if failing:
                self.expect_overflow(f"SELECT {each.text} FROM t WHERE id = {self.random.choice(failing)}")
        self.report()

    def test_comparisons_round_neither_side(self):
        for _ in range(differential.rounds(100)):
            (a, b), (symbol, test) = (
                self.operands(self.random.randint(0, 1)),
                self.random.choice([*COMPARISONS.items()]),
            )
            pairs, _ = self.evaluate(lambda row, a=a, b=b: (a.value(row), b.value(row)))
            self.expect(
                f"{a.text} {symbol} {b.text}",
                {id: None if None in xy else test(*xy) for id, xy in pairs.items()},
            )
        self.report()

    def test_rounding_and_cutting_off(self):
        for _ in range(differential.rounds(100)):
            a, places = self.decimal(self.random.randint(0, 1)), self.random.choice([-2, 0, 1, 5, 20])
            text, function, limit = self.random.choice(
                [
                    (f"round({a.text}, {places})", lambda x, places=places: rounded(x, places), None),
                    (f"floor({a.text})", math.floor, None),
                    (f"ceil({a.text})", math.ceil, None),
                    (f"CAST({a.text} AS bigint)", math.trunc, 2**63),
                    (f"CAST({a.text} AS double)", lambda x: Fraction(float(x)), 10**39),
                ]
            )
            values, _ = self.evaluate(a.value)
            results = {id: None if value is None else function(value) for id, value in values.items()}
            limit = limit or 10 ** (a.precision - a.scale)
            self.expect(
                text, {id: value for id, value in results.items() if abs(value or 0) < limit}, Fraction
            )
        self.report()

    def test_aggregates(self):
        for _ in range(differential.rounds(100)):
            a = self.decimal(self.random.randint(0, 1))
            results, _ = self.evaluate(a.value)
            ids = self.random.sample(sorted(results), min(len(results), self.random.choice([2, 3, 30])))
            values = [results[id] for id in ids if results[id] is not None]
            if not values:
                continue
            source = f"FROM t WHERE id IN ({', '.join(map(str, ids))})"
            total = sum(values)
            if abs(total) >= 10 ** (38 - a.scale):
                self.expect_overflow(f"SELECT sum({a.text}) {source}")
                continue
            measures = {"sum": (total, a.scale), "min": (min(values), a.scale), "max": (max(values), a.scale)}
            if a.precision + 4 <= 38:
                measures["avg"] = (rounded(total / len(values), a.scale + 4), a.scale + 4)
            over = self.random.choice(["", "", " OVER ()"])
            listed = ", ".join(f"{name}({a.text}){over}" for name in measures)
            expected = [tuple(spell(*measure) for measure in measures.values())]
            self.check(
                f"SELECT {listed} {source} LIMIT 1",
                lambda answer, expected=expected: answer != expected and f"{answer} for {expected}",
            )
        self.report()
