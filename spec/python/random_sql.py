"""Random statements that have one right answer, on which Lamina and an oracle must agree.

Where the two spell something differently, the text has «Lamina's¦the oracle's». The values keep arithmetic
exact in any order: doubles are quarters, and no decimal has more than six places.
"""

import re
from dataclasses import dataclass, field

# By column: its kind, its type in Lamina, DuckDB and SQLite, and its values.
COLUMNS = {
    "i": ("int", "int", "bigint", "integer", ["-2", "0", "1", "2", "3", "5"]),
    "n": ("int", "bigint", "bigint", "integer", ["-1", "0", "2", "7", "300", "70000", "5000000000"]),
    "r": ("double", "double", "double", "real", ["-1.5", "0", "0.25", "1", "2.5", "5"]),
    "s": ("text", "string", "text", "text", ["''", "'a'", "'A'", "'ab'", "'b'", "'5'", "'é'", "'a '"]),
    "digits": ("text", "string", "text", "text", ["'0'", "'2'", "'5'", "'05'", "'-1'"]),
    "b": ("boolean", "boolean", "boolean", "integer", ["TRUE", "FALSE"]),
    "x": ("double", "double", "double", None, ["0", "1", "-2.25", "'NaN'", "'Infinity'", "'-Infinity'"]),
    "f": ("double", "float", "double", None, ["0.25", "1", "2.5", "'NaN'"]),
    "m": (
        "decimal",
        "decimal(6,2)",
        "decimal(6,2)",
        None,
        ["-0.30", "0", "0.10", "0.20", "0.25", "1", "2.50"],
    ),
    "d": (
        "decimal",
        "decimal(18,3)",
        "decimal(24,3)",
        None,
        ["-0.1", "0.1", "0.3", "2", "2.5", "123456789012345.678"],
    ),
    "w": (
        "decimal",
        "decimal(30,4)",
        "decimal(30,4)",
        None,
        ["0", "0.1", "2.5", "123456789012345.678", "123456789012345.6781", "-98765432109876543210.0001"],
    ),
    "dt": ("date", "date", "date", None, ["'1969-12-31'", "'2020-01-31'", "'2020-02-29'", "'2020-03-01'"]),
    "at1": (
        "timestamp",
        "timestamp",
        "timestamp",
        None,
        [
            "'1969-12-31 23:59:59.5'",
            "'2020-01-31 00:00:00'",
            "'2020-01-31 10:30:00'",
            "'2020-02-29 23:00:00'",
        ],
    ),
    "p": ("int", "int", "bigint", "integer", ["0", "1", "2"]),
}
ROWS = {"t": 24, "u": 16, "v": 6}
COMPARISONS = ["=", "=", "<>", "<", "<=", ">", ">=", "IS NOT DISTINCT FROM", "IS DISTINCT FROM"]


def for_lamina(text):
    return re.sub("«(.*?)¦.*?»", r"\1", text)


def for_oracle(text):
    return re.sub("«.*?¦(.*?)»", r"\1", text)


def with_parameters(text):
    """Turns the integer constants into parameters. The oracle's are in braces, for str.format."""
    return re.subn(r"«¦CAST\(»\(-?\d+\)«¦ AS bigint\)»", "«?¦CAST({} AS bigint)»", text)


def with_all_places(text, kind):
    """DuckDB rounds a decimal that meets one of 38 digits with fewer places, so all get the same type."""
    return f"«¦CAST(»{text}«¦ AS decimal(36,6))»" if kind == "decimal" else text


@dataclass
class Scope:
    """The columns in reach, as (text, kind). Rows that agree on `keys` cannot be told apart."""

    columns: list
    keys: list = field(default_factory=list)

    def __add__(self, other):
        return Scope(self.columns + other.columns, self.keys + other.keys)


@dataclass
class Query:
    """The kind "mean" is of an average, which may differ in its last place."""

    text: str
    kinds: list
    ordered: bool = False
    needs_operators: bool = False  # SQLite alone would compare every pair of rows.


class Generator:
    """With `typed` the oracle is DuckDB. Without, it is SQLite, which has collations but few types."""

    def __init__(self, random, typed):
        self.random = random
        self.typed = typed
        self.columns = {name: facts for name, facts in COLUMNS.items() if typed or facts[3]}
        self.kinds = [facts[0] for facts in self.columns.values()]
        self.aliases = 0
        self.next_id = 100
        self.readable = ["t", "t", "u", "u", "v"]

    def pick(self, *choices):
        choice = self.random.choice(choices)
        return choice() if callable(choice) else choice

    def chance(self, probability):
        return self.random.random() < probability

    def several(self, most, make):
        return [make() for _ in range(self.random.randint(1, most))]

    def kind(self):
        return self.pick(*self.kinds)

    def alias(self):
        self.aliases += 1
        return f"a{self.aliases % 100}"

    # ---- Tables ----

    def definitions(self):
        """`big` fills several blocks, so that threads share it and small budgets spill."""
        listed = ", ".join(
            f"{name} «{facts[1]}¦{facts[2 if self.typed else 3]}»" for name, facts in self.columns.items()
        )
        yield f"CREATE TABLE t (id bigint «PRIMARY KEY¦», {listed}) «PARTITIONED BY (p)¦»"
        yield f"CREATE TABLE u (id bigint, {listed})"
        yield f"CREATE TABLE v (id bigint «PRIMARY KEY¦», {listed})"
        yield f"CREATE TABLE big (id bigint «PRIMARY KEY¦», {listed})"
        for table, count in ROWS.items():
            yield f"INSERT INTO {table} VALUES {self.rows(1, count)}"
        mixed = ", ".join(f"{self.pick('a', 'b', 'c')}.{name}" for name in self.columns)
        yield (
            f"INSERT INTO big SELECT (c.id * 30 + a.id) * 100 + b.id * 3 + e.id, {mixed} "
            "FROM t a, u b, t c, v e WHERE e.id <= 3"
        )

    def stored(self, name):
        kind, *_, values = self.columns[name]
        value = "NULL" if self.chance(0.15) else self.pick(*values)
        return f"«¦CAST(»{value}«¦ AS {self.columns[name][2]})»" if self.typed and kind != "text" else value

    def rows(self, first, count):
        ids = range(first, first + count)
        return ", ".join(f"({id}, {', '.join(map(self.stored, self.columns))})" for id in ids)

    def table(self, name=None, alias=None):
        name, alias = name or self.pick(*self.readable), alias or self.alias()
        columns = [(f"{alias}.{column}", facts[0]) for column, facts in self.columns.items()]
        return f"{name} {alias}", Scope([(f"{alias}.id", "int"), *columns], [f"{alias}.id"])

    # ---- Expressions ----

    def constant(self, kind):
        name = self.pick(*(name for name, facts in self.columns.items() if facts[0] == kind and name != "f"))
        _, ours, theirs, _, values = self.columns[name]
        value = self.pick(*values)
        if kind in ("text", "boolean"):
            return value
        if kind == "int":
            return f"«¦CAST(»({value})«¦ AS bigint)»"
        if kind in ("date", "timestamp"):
            return f"{kind.upper()} {value}"
        return f"CAST({value} AS «{ours}¦{theirs}»)"

    def column(self, scope, kind):
        names = [name for name, its_kind in scope.columns if its_kind == kind]
        return self.pick(*names) if names else self.constant(kind)

    def value(self, scope, kind, depth):
        """An expression of the kind, nested at most `depth` deep."""
        if depth <= 0 or self.chance(0.45):
            return self.constant(kind) if self.chance(0.15) else self.column(scope, kind)

        def same():
            return self.value(scope, kind, depth - 1)

        extremes = ("greatest", "least") if self.typed else ("max", "min")
        if self.chance(0.65):
            return getattr(self, f"computed_{kind}")(
                scope, same, lambda other: self.value(scope, other, depth - 1)
            )
        return self.pick(
            lambda: f"coalesce({same()}, {same()})",
            lambda: f"nullif({same()}, {same()})",
            lambda: f"CASE WHEN {self.condition(scope, depth - 1)} THEN {same()} ELSE {same()} END",
            lambda: f"CASE WHEN {self.condition(scope, depth - 1)} THEN {same()} END",
            lambda: f"CASE {self.column(scope, 'int')} WHEN 1 THEN {same()} WHEN 2 THEN {same()} END",
            lambda: f"{self.pick(*extremes)}({same()}, {same()})",
            lambda: self.scalar_subquery(scope, kind, depth - 1) if self.readable else same(),
        )

    def computed_int(self, scope, same, other):
        forms = [
            lambda: f"({same()} {self.pick('+', '-')} {same()})",
            lambda: f"({same()} * {self.pick('2', '-3', '0')})",
            lambda: f"({same()} «/¦{'//' if self.typed else '/'}» {same()})",
            lambda: f"({same()} % {same()})",
            lambda: f"(- {same()})",
            lambda: f"abs({same()})",
            lambda: f"length({other('text')})",
            lambda: f"instr({other('text')}, {other('text')})",
            lambda: f"CAST({other('boolean')} AS bigint)",
        ]
        if self.typed:
            forms += [
                lambda: f"({other('date')} - {other('date')})",
                lambda: f"{self.pick('year', 'month', 'day')}({other(self.pick('date', 'timestamp'))})",
                lambda: f"extract({self.pick('year', 'day', 'hour', 'minute')} FROM {other('timestamp')})",
                lambda: f"CAST(«¦trunc»({self.column(scope, 'decimal')} % 1000) AS bigint)",
            ]
        return self.pick(*forms)

    def computed_double(self, scope, same, other):
        return self.pick(
            lambda: f"({same()} {self.pick('+', '-')} {same()})",
            lambda: f"({same()} {self.pick('+', '-')} {other('int')})",
            lambda: f"({same()} * {self.pick('2', '-0.5', '0')})",
            lambda: f"({same()} / {self.pick('2', '-4')})",
            lambda: f"abs({same()})",
            lambda: f"CAST({other('int')} AS double)",
        )

    def computed_decimal(self, scope, same, other):
        stored = [name for name, _ in scope.columns if name.endswith((".m", ".d", ".w"))]
        text = self.pick(
            lambda: f"({same()} {self.pick('+', '-')} {same()})",
            lambda: (
                f"({same()} {self.pick('+', '-')} {self.pick('0.1', '0.005', '1', lambda: other('int'))})"
            ),
            lambda: f"({self.pick(*stored, self.constant('decimal'))} * {self.pick('3', '0.1', '-1.25')})",
            lambda: f"({same()} % {self.pick('0.3', '2', '-0.25')})",
            lambda: f"(- {same()})",
            lambda: f"{self.pick('abs', 'floor', 'ceil')}({same()})",
            lambda: f"round({same()}, {self.pick(0, 1, 3)})",
            lambda: f"CAST({same()} AS decimal(32,{self.pick(0, 1, 5)}))",
            lambda: f"CAST({other('int')} AS decimal({self.pick(16, 22)},1))",
        )
        return with_all_places(text, "decimal")

    def computed_text(self, scope, same, other):
        forms = [
            lambda: f"({same()} || {same()})",
            lambda: f"{self.pick('lower', 'trim', 'rtrim')}({same()})",
            lambda: f"substr({same()}, {self.pick(1, 2)}, {self.pick(0, 1, 2)})",
            lambda: f"replace({same()}, 'a', {same()})",
            lambda: f"CAST({other('int')} AS text)",
        ]
        if self.typed:
            forms += [
                lambda: f"substring({same()} FROM 2 FOR 1)",
                lambda: f"CAST({other('date')} AS text)",
                lambda: f"md5({same()})",
            ]
        else:
            forms += [
                lambda: f"{self.pick('upper', 'hex', 'quote', 'typeof')}({same()})",
                lambda: f"printf('%d:%s', {other('int')}, {same()})",
                lambda: f"substr({same()}, {self.pick(-1, -2, 0)}, {self.pick(-1, 1, 2)})",
            ]
        return self.pick(*forms)

    def computed_boolean(self, scope, same, other):
        return f"({self.comparison(scope, 0)})"

    def computed_date(self, scope, same, other):
        return self.pick(
            lambda: f"({same()} {self.pick('+', '-')} CAST({other('int')} % 400 AS int))",
            lambda: f"«¦CAST»({same()} {self.interval('DAY', 'MONTH', 'YEAR')}«¦ AS date»)",
            lambda: f"CAST({other('timestamp')} AS date)",
        )

    def computed_timestamp(self, scope, same, other):
        return self.pick(
            lambda: f"({same()} {self.interval('SECOND', 'MINUTE', 'HOUR', 'DAY', 'MONTH', 'YEAR')})",
            lambda: f"({other('date')} {self.interval('MINUTE', 'HOUR')})",
            lambda: f"date_trunc('{self.pick('year', 'quarter', 'month', 'week', 'day', 'hour')}', {same()})",
            lambda: f"CAST({other('date')} AS timestamp)",
        )

    def interval(self, *units):
        return f"{self.pick('+', '-')} INTERVAL '{self.pick(1, 2, 13)}' {self.pick(*units)}"

    def comparable(self, left, right, depth, kind=None):
        """Two expressions that can be compared, one from each scope. Their types may differ."""
        kind = kind or self.kind()
        other = kind
        if self.chance(0.25):
            others = {
                "int": ["double", "decimal"],
                "double": ["int"],
                "decimal": ["int"],
                "date": ["timestamp"],
            }
            other = self.pick(*(each for each in others.get(kind, [kind]) if each in self.kinds))
        digits = [name for name, _ in right.columns if name.endswith(".digits")]
        if kind == "int" and digits and self.chance(0.1):
            return self.value(left, kind, depth), f"«¦CAST(»{self.pick(*digits)}«¦ AS bigint)»"
        return self.value(left, kind, depth), self.value(right, other, depth)

    def literal(self, kind):
        """As people write one beside a column: bare, and perhaps between the values that its type has."""
        choices = {
            "int": ["0", "1", "2", "5", "1.5", "2.0", "-0.5", "5000000000", "«'2'¦2»", "NULL"],
            "double": ["0", "0.25", "0.3", "2.5", "1e300", "NULL"],
            "decimal": [
                "0",
                "0.1",
                "0.3",
                "0.05 + 0.05",
                "0.2501",
                "2",
                "123456789012345.678",
                "«'2.5'¦2.5»",
            ],
            "date": ["'2020-01-31'", "'2020-02-29'", "TIMESTAMP '2020-01-31 00:00:01'"],
            "timestamp": ["'2020-01-31'", "'2020-01-31T10:30:00'", "DATE '2020-02-29'"],
        }
        return self.pick(*choices[kind]) if kind in choices else self.constant(kind)

    def compare(self, left, right, operator=None):
        if self.chance(0.5):
            left, right = right, left
        return f"{left} {operator or self.pick(*COMPARISONS)} {right}"

    def comparison(self, scope, depth):
        kind = self.kind()
        negated = self.pick("", "", "NOT ")

        def operand():
            return self.value(scope, kind, depth)

        def text():
            return self.value(scope, "text", depth)

        def against_literal():
            return self.compare(operand(), self.literal(kind))

        def pattern():
            return self.pick("'a%'", "'%b'", "'_'", "'%a%b%'", "'A_'", "'%'", "''")

        def collated():
            """Without the subquery, SQLite would pass the collation on to whatever holds the comparison."""
            comparison = self.compare(f"{text()} COLLATE {self.pick('NOCASE', 'RTRIM')}", text())
            return f"«¦(SELECT »{comparison}«¦)»"

        def rows():
            (a, b), (c, d) = self.comparable(scope, scope, 0), self.comparable(scope, scope, 0)
            return f"({a}, {c}) {self.pick('=', '<>', '<', '>=')} ({b}, {d})"

        forms = [
            against_literal,
            against_literal,
            lambda: self.compare(*self.comparable(scope, scope, depth)),
            lambda: f"{operand()} IS {negated}NULL",
            lambda: f"{operand()} {negated}IN ({', '.join(self.several(4, lambda: self.listed(kind)))})",
            lambda: f"{operand()} {negated}BETWEEN {self.listed(kind)} AND {operand()}",
            lambda: f"{text()} {negated}«LIKE¦{'ILIKE' if self.typed else 'LIKE'}» {pattern()}",
            lambda: self.column(scope, "boolean"),
        ]
        if not self.typed:
            forms += [
                collated,
                lambda: f"{text()} {negated}GLOB {self.pick(repr('a*'), repr('[A-b]'), repr('?'))}",
                rows,
            ]
        return self.pick(*forms)

    def listed(self, kind):
        return "NULL" if self.chance(0.1) else self.constant(kind)

    def condition(self, scope, depth):
        if depth <= 0 or self.chance(0.45):
            return f"({self.comparison(scope, depth)})"

        def inner():
            return self.condition(scope, depth - 1)

        def subquery():
            return f"({self.subquery_condition(scope, depth - 1)})" if self.readable else inner()

        return self.pick(
            lambda: f"({inner()} AND {inner()})",
            lambda: f"({inner()} OR {inner()})",
            lambda: f"(NOT {inner()})",
            subquery,
            subquery,
        )

    # ---- Subqueries ----

    def link(self, left, right, depth=0):
        """What ties two sources together: mostly equalities, but it may be anything."""

        def term():
            return self.pick(
                lambda: self.compare(*self.comparable(left, right, 0), "="),
                lambda: self.compare(*self.comparable(left, right, 0), "="),
                lambda: self.compare(*self.comparable(left, right, 1 if depth else 0)),
                lambda: self.condition(self.pick(left, right, left + right), 0),
                lambda: " AND ".join(
                    self.compare(*self.comparable(left, right, 0), way) for way in ("<=", ">")
                ),
            )

        first = self.compare(*self.comparable(left, right, 0), "=") if self.chance(0.7) else term()
        return self.pick(
            first,
            first,
            lambda: f"{first} AND {term()}",
            lambda: f"{term()} AND {first}",
            lambda: f"({first} OR {term()})",
        )

    def inner_source(self, outer, depth):
        source, scope = self.table()
        where = self.pick(
            "",
            lambda: f" WHERE {self.condition(scope, depth)}",
            lambda: f" WHERE {self.link(outer, scope)}",
            lambda: f" WHERE {self.link(outer, scope)} AND {self.condition(scope + outer, depth)}",
        )
        return f"FROM {source}{where}", scope

    def scalar_subquery(self, outer, kind, depth):
        source, scope = self.inner_source(outer, depth)
        if self.chance(0.2):
            column = self.column(scope, kind)
            return f"(SELECT {column} {source} ORDER BY {scope.keys[0]} {self.pick('ASC', 'DESC')} LIMIT 1)"
        return f"(SELECT {self.measure(scope, kind, 0)} {source})"

    def subquery_condition(self, outer, depth):
        negated = self.pick("", "NOT ")
        source, scope = self.inner_source(outer, depth)
        (a, b), (c, d) = self.comparable(outer, scope, 0), self.comparable(outer, scope, 0)
        kind = self.kind()
        forms = [
            f"{negated}EXISTS (SELECT 1 {source})",
            f"{a} {negated}IN (SELECT {b} {source})",
            lambda: self.compare(self.column(outer, kind), self.scalar_subquery(outer, kind, depth)),
        ]
        if not self.typed:
            text = self.column(scope, "text")
            forms += [
                f"({a}, {c}) {negated}IN (SELECT {b}, {d} {source})",
                f"{self.column(outer, 'text')} {negated}IN (SELECT {text} COLLATE NOCASE {source})",
            ]
        return self.pick(*forms)

    # ---- Aggregates and windows ----

    def measure(self, scope, kind, depth, windowed=False):
        distinct = "DISTINCT " if not windowed and self.chance(0.25) else ""

        def argument(its_kind):
            return self.value(scope, its_kind, depth) if depth else self.column(scope, its_kind)

        forms = [lambda: f"{self.pick('min', 'max')}({argument(kind)})"]
        if kind in ("int", "double", "decimal"):
            forms += [lambda: f"sum({distinct}{argument(kind)})"] * 2
        if kind == "int":
            forms += ["count(*)", lambda: f"count({distinct}{argument(self.kind())})"] * 2
        call = self.pick(*forms)
        if self.chance(0.1):
            call += f" FILTER (WHERE {self.condition(scope, 0)})"
        return call if windowed else with_all_places(call, kind)

    def ordering(self, expressions):
        directions = ["", "", " DESC", " NULLS LAST", " DESC NULLS FIRST"]
        return ", ".join(f"{each}{self.pick(*directions)}" for each in expressions)

    def window(self, scope, kind):
        def any_column():
            return self.pick(*scope.columns)[0]

        partition = self.pick("", lambda: f"PARTITION BY {', '.join(self.several(2, any_column))} ")
        with_ties = f"{partition}ORDER BY {self.ordering(self.several(2, any_column))}"
        total = f"{partition}ORDER BY {self.ordering([any_column(), *scope.keys])}"
        frame = self.pick(
            "1 PRECEDING AND 1 FOLLOWING",
            "2 PRECEDING AND 1 PRECEDING",
            "CURRENT ROW AND UNBOUNDED FOLLOWING",
        )
        measure, value = self.measure(scope, kind, 0, windowed=True), self.column(scope, kind)
        forms = [
            f"{measure} OVER ({partition})",
            f"{measure} OVER ({with_ties})",
            f"{measure} OVER ({total} ROWS BETWEEN {frame})",
            f"{self.pick('lag', 'lead', 'first_value', 'last_value')}({value}) OVER ({total})",
            f"lag({value}, 2, {self.constant(kind) if kind != 'decimal' else 0}) OVER ({total})",
        ]
        if kind == "int":
            forms += [
                f"row_number() OVER ({total})",
                f"{self.pick('rank', 'dense_rank')}() OVER ({with_ties})",
            ] * 3
        return self.pick(*forms)

    # ---- Queries ----

    def derived(self, query):
        alias = self.alias()
        columns = [(f"{alias}.c{place}", kind) for place, kind in enumerate(query.kinds)]
        return f"({query.text}) {alias}", Scope(columns, [name for name, _ in columns])

    def source(self, depth):
        if depth > 0 and self.chance(0.25):
            return self.derived(self.subquery(["int", *self.several(3, self.kind)], depth - 1))
        return self.table()

    def sources(self, depth):
        text, scope = self.source(depth)
        for _ in range(self.pick(0, 0, 0, 1, 1, 2) if depth else self.pick(0, 0, 0, 1)):
            other, added = self.source(depth)
            join = self.pick("JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN")
            text, scope = f"{text} {join} {other} ON {self.link(scope, added)}", scope + added
        return text, scope

    def select(self, kinds, depth, sources=None):
        source, scope = sources or self.sources(depth)
        tail = f" WHERE {self.condition(scope, depth)}" if self.chance(0.6) else ""
        shape = self.pick("plain", "plain", "distinct", "grouped", "grouped", "total", "window")
        if shape in ("grouped", "total"):
            key_count = 0 if shape == "total" else self.random.randint(1, min(2, len(kinds)))
            items = [self.value(scope, kind, min(depth, 1)) for kind in kinds[:key_count]]
            items += [self.measure(scope, kind, depth) for kind in kinds[key_count:]]
            if key_count:
                tail += f" GROUP BY {', '.join(str(place + 1) for place in range(key_count))}"
            if key_count and self.chance(0.3):
                kind = self.kind()
                tail += f" HAVING {self.compare(self.measure(scope, kind, 0), self.literal(kind))}"
        else:
            items = [self.value(scope, kind, depth) for kind in kinds]
            if shape == "window":
                items[-1] = with_all_places(self.window(scope, kinds[-1]), kinds[-1])
        listed = ", ".join(f"{item} AS c{place}" for place, item in enumerate(items))
        return Query(
            f"SELECT {'DISTINCT ' if shape == 'distinct' else ''}{listed} FROM {source}{tail}", kinds
        )

    def subquery(self, kinds, depth):
        query = self.select(kinds, depth)
        if self.chance(0.15):
            operator = self.pick("UNION", "UNION ALL", "INTERSECT", "EXCEPT")
            query.text += f" {operator} {self.select(kinds, max(depth - 1, 0)).text}"
        return self.sort(query) if self.chance(0.2) else query

    def sort(self, query, limits=("", " LIMIT 1", " LIMIT 7", " LIMIT 5 OFFSET 3")):
        places = self.random.sample(range(1, len(query.kinds) + 1), len(query.kinds))
        return Query(f"{query.text} ORDER BY {self.ordering(places)}{self.pick(*limits)}", query.kinds, True)

    def means(self):
        source, scope = self.sources(1)
        kind = self.kind()
        number = self.pick(*(each for each in ("int", "double", "decimal") if each in self.kinds))
        mean = f"avg({self.pick('', '', 'DISTINCT ')}{self.value(scope, number, 1)})"
        return Query(f"SELECT {self.column(scope, kind)}, {mean} FROM {source} GROUP BY 1", [kind, "mean"])

    def shared(self):
        """A WITH query that is read twice."""
        body = self.subquery(["int", *self.several(2, self.kind)], 1)
        (_, left), (_, right) = self.derived(body), self.derived(body)
        names = [scope.keys[0].partition(".")[0] for scope in (left, right)]
        source = (
            f"shared {names[0]} {self.pick('', 'LEFT')} JOIN shared {names[1]} ON {self.link(left, right)}"
        )
        outer = self.select(self.several(3, self.kind), 1, (source, left + right))
        return Query(f"WITH shared AS ({body.text}) {outer.text}", outer.kinds)

    def comma_join(self):
        (first, a), (second, b), (third, c) = self.table(), self.table(), self.table()
        kinds = self.several(3, self.kind)
        listed = ", ".join(self.measure(a + b + c, kind, 0) for kind in kinds)
        where = f"{self.link(a, c)} AND {self.link(b, self.pick(a, c))}"
        return Query(
            f"SELECT count(*), {listed} FROM {first}, {second}, {third} WHERE {where}", ["int", *kinds]
        )

    def using(self):
        """The shared column is that of whichever side has the row."""
        (first, a), (second, b) = self.table(), self.table()
        name = self.pick(*self.columns)
        kind, join = self.columns[name][0], self.pick("", "LEFT", "RIGHT", "FULL")
        where = self.pick(lambda: self.condition(a + b, 1), self.compare(name, self.literal(kind)))
        source = f"{first} {join} JOIN {second} USING ({name}) WHERE {where}"
        return Query(f"SELECT {name}, {a.keys[0]}, {b.keys[0]} FROM {source}", [kind, "int", "int"])

    def hidden_order(self):
        """Sorted by what it does not select."""
        source, scope = self.sources(1)
        kind = self.kind()
        order = self.ordering(
            [self.pick(*scope.columns)[0], self.measure(scope, self.kind(), 1), *scope.keys]
        )
        groups = ", ".join(name for name, _ in scope.columns)
        text = f"SELECT {self.value(scope, kind, 1)} FROM {source} GROUP BY {groups} ORDER BY {order} LIMIT 9"
        return Query(text, [kind], ordered=True)

    def latest(self):
        """The first rows of each group, which a planner may find without a window."""
        source, scope = self.table()
        key, order = self.pick(*scope.columns)[0], self.pick(*scope.columns)[0]
        function, tail = self.pick(("row_number", scope.keys), ("rank", []), ("dense_rank", []))
        place = f"{function}() OVER (PARTITION BY {key} ORDER BY {self.ordering([order, *tail])})"
        test = self.pick("= 1", "<= 2", "< 3", "> 1", "= 2")
        if self.typed and self.chance(0.5):
            return Query(f"SELECT {scope.keys[0]} FROM {source} QUALIFY {place} {test}", ["int"])
        inner = f"SELECT {scope.keys[0]} AS id, {place} AS place FROM {source}"
        return Query(f"SELECT id, place FROM ({inner}) ranked WHERE place {test}", ["int", "int"])

    def query(self):
        def general():
            return self.subquery(self.several(3, self.kind), self.pick(0, 1, 1, 2))

        self.aliases = 0
        special = [self.means, self.shared, self.comma_join, self.using, self.hidden_order, self.latest]
        return self.pick(*[general] * 14, *special)

    def large_query(self):
        """Over `big`, with a short answer, and nothing that takes an oracle more than linear time."""
        readable, self.readable = self.readable, []
        (source, scope), (other, added) = self.table("big"), self.table(self.pick("big", "v"))
        left, right = scope.keys[0], added.keys[0]
        tie = (
            f"{left} + {self.pick(0, 1, 100)} = {right}"
            if other.startswith("big")
            else f"{left} % 9 = {right}"
        )
        where, key = (
            self.condition(scope, 1),
            self.pick(f"{left} % 9973", lambda: self.value(scope, "int", 1)),
        )
        joins = ["JOIN", "LEFT JOIN", *(["FULL JOIN"] if self.typed else [])]
        kinds = self.several(2, self.kind)
        if self.chance(0.5):
            join = self.pick(*joins)
            source += f" {join} {other} ON {tie}" + (
                "" if "FULL" in join else f" AND {self.condition(added, 0)}"
            )
            scope += added
        elif self.chance(0.5):
            members = f"SELECT {right} + 1 FROM {other} WHERE {self.condition(added, 0)}"
            where += f" AND {left} {self.pick('', 'NOT ')}IN ({members})"
        if self.chance(0.6):
            listed = ", ".join(f"{self.measure(scope, kind, 1)} AS c{n + 1}" for n, kind in enumerate(kinds))
            query = Query(
                f"SELECT {key} AS c0, {listed} FROM {source} WHERE {where} GROUP BY 1", ["int", *kinds]
            )
        else:
            listed = ", ".join(f"{self.value(scope, kind, 1)} AS c{n + 1}" for n, kind in enumerate(kinds))
            query = Query(f"SELECT {left} AS c0, {listed} FROM {source} WHERE {where}", ["int", *kinds])
        if self.chance(0.5):
            query = self.sort(query, [" LIMIT 10", " LIMIT 10 OFFSET 9000"])
        else:
            inner, found = self.derived(query)
            listed = ", ".join(self.measure(found, kind, 0) for kind in query.kinds)
            query = Query(f"SELECT count(*), {listed} FROM {inner}", ["int", *query.kinds])
        self.readable = readable
        query.needs_operators = "JOIN big" in source
        return query

    # ---- Writes ----

    def assigned(self, name, scope):
        """A value that the column holds, so that sums stay exact however many writes there are."""
        own = [text for text, _ in scope.columns if text.endswith(f".{name}")]
        steps = {
            "i": "% 5 + 1",
            "n": "- 1",
            "r": "+ 0.25",
            "m": "% 3 * 1.5",
            "d": "- 0.0005",
            "w": "+ 0.00005",
            "dt": "+ 1",
        }
        return self.pick(self.stored(name), self.pick(*own), f"{self.pick(*own)} {steps.get(name, '')}")

    def write(self):
        """No subquery reads the table that is written to, where SQLite can see its own changes."""
        table, other = self.pick(("t", "u"), ("u", "t"))
        readable, self.readable = self.readable, [other, "v"]
        (_, scope), (source, incoming) = self.table(table, table), self.table(other)
        names = self.random.sample([name for name in self.columns if name != "p"], 2)
        self.next_id += 10

        def some_rows(share):
            return f"id % {share} = {self.random.randrange(share)} AND {self.condition(scope, 1)}"

        def changes(reach):
            return ", ".join(f"{name} = {self.assigned(name, reach)}" for name in names)

        copied = ", ".join(text for text, _ in incoming.columns[1:])
        key = incoming.keys[0]
        forms = [
            lambda: f"INSERT INTO {table} VALUES {self.rows(self.next_id, 2)}",
            lambda: f"UPDATE {table} SET {changes(scope)} WHERE {some_rows(3)}",
            lambda: f"DELETE FROM {table} WHERE {some_rows(7)}",
            lambda: (
                f"INSERT INTO {table} SELECT {key} + {self.next_id}, {copied} FROM {source} "
                f"WHERE {key} < 4 AND {self.condition(incoming, 1)}"
            ),
        ]
        if self.typed:
            self.readable = []
            tie, when = self.compare(f"{table}.id", key, "="), self.condition(scope + incoming, 1)
            forms.append(
                f"MERGE INTO {table} USING {source} ON {tie} "
                f"WHEN MATCHED AND {key} % 8 = 0 AND {self.condition(incoming, 0)} THEN DELETE "
                f"WHEN MATCHED AND {when} THEN UPDATE SET {changes(scope + incoming)} "
                f"WHEN NOT MATCHED AND {key} % 4 = 0 THEN INSERT VALUES ({key}, {copied})"
            )
            self.readable = [other, "v"]
        statement = self.pick(*forms)
        self.readable = readable
        return statement, self.everything(table)

    def everything(self, table):
        return Query(f"SELECT id, {', '.join(self.columns)} FROM {table}", ["int", *self.kinds])
