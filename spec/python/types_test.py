"""Every type, from Lamina to Arrow and back."""

import math
import os
import random
from datetime import UTC, date, datetime
from decimal import Decimal, localcontext

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from support import Case

UTC_MICROSECONDS = pa.timestamp("us", "UTC")
NOON = datetime(2013, 1, 31, 12, tzinfo=UTC)
TEXTS = ["", "tea", "twelve bytes", "thirteen byte", "a\0b", "naïve 日本語 and then some more"]

# A column's type, its Arrow type, and its extremes.
NATIVE = [
    ("boolean", pa.bool_(), [True, False]),
    ("int", pa.int32(), [-(2**31), 0, 2**31 - 1]),
    ("bigint", pa.int64(), [-(2**63), 0, 2**63 - 1]),
    ("float", pa.float32(), [-math.inf, 2.0**-149, 0.1, 3.4e38]),
    ("double", pa.float64(), [math.inf, 5e-324, 0.1, -1.7976931348623157e308]),
    ("decimal(18,4)", pa.decimal128(18, 4), [Decimal("-99999999999999.9999"), Decimal("0.0001")]),
    ("decimal(38,0)", pa.decimal128(38, 0), [Decimal(1 - 10**38), Decimal(2**64), Decimal(10**38 - 1)]),
    ("decimal(20,19)", pa.decimal128(20, 19), [Decimal("-9.9999999999999999999"), Decimal("1e-19")]),
    ("string", pa.string(), TEXTS),
    ("binary", pa.binary(), [b"", b"\xff\0", bytes(range(256))]),
    ("date", pa.date32(), [-719528, -1, 0, 2932896]),
    ("timestamp", UTC_MICROSECONDS, [-62167219200000000, -1, 0, 253402300799999999]),
]


def other_types():
    """Arrow's other types, the type that a new table gives them, and values."""
    for bits in (8, 16):
        yield pa.type_for_alias(f"int{bits}"), pa.int32(), [-(2 ** (bits - 1)), 2 ** (bits - 1) - 1]
        yield pa.type_for_alias(f"uint{bits}"), pa.int32(), [0, 2**bits - 1]
    yield pa.uint32(), pa.int64(), [0, 2**32 - 1]
    yield pa.uint64(), pa.int64(), [0, 2**63 - 1]
    yield pa.float16(), pa.float32(), [-65504.0, 2.0**-24, 1.5, 0.0, math.inf]
    for decimal in (pa.decimal32, pa.decimal64, pa.decimal256):
        yield decimal(9, 2), pa.decimal128(9, 2), [Decimal("-9999999.99"), Decimal("0.01")]
    yield pa.decimal128(3, -2), pa.decimal128(5, 0), [Decimal("-999e2"), Decimal("1e2")]
    for text in (pa.large_string(), pa.string_view()):
        yield text, pa.string(), TEXTS
    for binary in (pa.large_binary(), pa.binary_view()):
        yield binary, pa.binary(), [b"", b"\xff" * 12, b"\xfe" * 13]
    yield pa.binary(3), pa.binary(), [b"abc", b"\0\0\xff"]
    yield pa.date64(), pa.date32(), [date(1969, 12, 31), date(9999, 12, 31)]
    for unit in ("s", "ms", "us", "ns"):
        for zone in (None, "UTC", "+09:00"):
            yield (
                pa.timestamp(unit, zone),
                UTC_MICROSECONDS,
                [NOON, datetime(1901, 2, 3, 4, 5, 6, tzinfo=UTC)],
            )
    yield pa.null(), pa.string(), []


def sample(values, count):
    generator = random.Random(f"{os.environ.get('LAMINA_SEED')} {values}")
    return [generator.choice([None, *values]) for _ in range(count)]


def table_of(arrays):
    return pa.table({f"c{index}": array for index, array in enumerate(arrays)})


class Types(Case):
    def convert(self, array, column_type, **options):
        self.sql(f"DROP TABLE IF EXISTS t; CREATE TABLE t (n {column_type})")
        self.db.write("t", pa.table({"n": array}), **options)
        return self.values("t")

    def test_every_column_type_goes_both_ways(self):
        self.sql(f"CREATE TABLE t ({', '.join(f'c{i} {name}' for i, (name, _, _) in enumerate(NATIVE))})")
        data = table_of(pa.array(sample(values, 20_000), arrow) for _, arrow, values in NATIVE)
        self.db.write("t", data)
        read = self.db.read("t")
        read.validate(full=True)
        self.assertTrue(read.equals(data))
        self.assertTrue(self.db.read("t", where={"c0": True}).equals(data.filter(data["c0"])))

        self.db.write("created", self.db.scan("t"))
        self.assertEqual(self.sql("DESCRIBE created"), self.sql("DESCRIBE t"))
        self.assertTrue(self.db.read("created").equals(data))

    def test_values_mean_the_same_in_sql(self):
        self.sql("""
            CREATE TABLE t (b boolean, i int NOT NULL, f float, d decimal(5,2), s string,
                day date, at timestamp);
            INSERT INTO t VALUES (TRUE, -7, 0.5, '-1.25', 'é', '1969-12-31', '2013-01-31 12:00:00');
            INSERT INTO t (i) VALUES (1)""")
        read = self.db.read("t")
        self.assertEqual(
            [list(row.values()) for row in read.to_pylist()],
            [[True, -7, 0.5, Decimal("-1.25"), "é", date(1969, 12, 31), NOON], [None, 1, *[None] * 5]],
        )
        self.assertEqual([field.name for field in read.schema if not field.nullable], ["i"])
        self.db.write("copy", read)
        self.assertEqual(self.sql("SELECT * FROM copy"), self.sql("SELECT * FROM t"))

    def test_nan_and_negative_zero_are_not_null_or_zero(self):
        for arrow in (pa.float16(), pa.float64()):
            nan, zero = self.convert(pa.array([math.nan, -0.0], arrow), "double")
            self.assertTrue(math.isnan(nan))
            self.assertEqual(math.copysign(1, zero), -1)

    def test_every_other_type_goes_in_also_sliced(self):
        cases = [(given, stored, sample(values, 200)) for given, stored, values in other_types()]
        data = table_of(pa.array(values, given) for given, _, values in cases)
        expected = table_of(pa.array(values, stored) for _, stored, values in cases)
        self.db.write("t", pa.concat_tables([data, data.slice(13, 101), data.slice(0, 0)]))
        self.assertTrue(self.db.read("t").equals(pa.concat_tables([expected, expected.slice(13, 101)])))

    def test_dictionaries_and_runs_go_in_also_sliced(self):
        plain = table_of(pa.array(sample(values, 200), arrow) for _, arrow, values in NATIVE)
        for name, encode in {
            "dictionary": pc.dictionary_encode,
            "null_entries": lambda column: pc.dictionary_encode(column, null_encoding="encode"),
            "runs": lambda column: pc.run_end_encode(column, run_end_type=pa.int16()),
        }.items():
            with self.subTest(name):
                self.db.write(name, table_of(map(encode, plain.columns)).slice(13, 101))
                self.assertTrue(self.db.read(name).equals(plain.slice(13, 101)))

    def test_each_batch_has_its_own_dictionary(self):
        def chunk(*entries):
            return pa.DictionaryArray.from_arrays(pa.array([1, 0], pa.uint8()), pa.array(["", *entries])[1:])

        chunks = pa.chunked_array([chunk("a", "b"), chunk("c", "d")])
        self.assertEqual(self.convert(chunks, "string"), ["b", "a", "d", "c"])

    def test_values_are_cast_as_in_every_write(self):
        for array, column_type, expected in [
            (pa.array([3.0]), "int", 3),
            (pa.array([3]), "decimal(4,2)", Decimal("3.00")),
            (pa.array([Decimal("-2.6700")]), "decimal(4,2)", Decimal("-2.67")),
            (pa.array([19.99]), "decimal(4,2)", Decimal("19.99")),
            (pa.array([0.1]), "float", pa.scalar(0.1, pa.float32()).as_py()),
            (pa.array(["2013-01-31T13:00:00+01:00"]), "timestamp", NOON),
            (pa.array([NOON.date()]), "timestamp", NOON.replace(hour=0)),
            (pa.array([2**53]), "double", 2.0**53),
        ]:
            with self.subTest(column_type):
                self.assertEqual(self.convert(array, column_type), [expected])

    def test_a_value_is_rounded_only_when_asked(self):
        long = Decimal("0.100000000000000000001")
        for array, column_type, rounded in [
            (pa.array([Decimal("-2.675")]), "decimal(4,2)", Decimal("-2.68")),
            (pa.array([2.675]), "decimal(30,2)", Decimal("2.68")),
            (pa.array(["2.675"]).dictionary_encode(), "decimal(4,2)", Decimal("2.68")),
            (pa.array([long], pa.decimal256(76, 60)), "decimal(4,2)", Decimal("0.10")),
            (pa.array([long]), "double", 0.1),
            (pa.array([0.5000000001]), "float", 0.5),
            (pa.array(["2013-01-31 12:00:00.0000001"]), "timestamp", NOON),
        ]:
            with self.subTest(array):
                with self.refused("invalid", "column 'n'", "rounded", "exact"):
                    self.convert(array, column_type)
                self.assertEqual(self.convert(array, column_type, exact=False), [rounded])

    def test_wide_decimals_go_where_their_values_fit(self):
        values = [Decimal(0), Decimal(-(2**32)), Decimal("9999999999999999"), Decimal(-1)]
        self.sql("CREATE TABLE t (c0 decimal(18,2), c1 bigint, c2 double)")
        for arrow in (pa.decimal128(38, 18), pa.decimal256(76, 60)):
            with localcontext(prec=80):
                self.db.write("t", table_of([pa.array(values, arrow)] * 3), mode="overwrite", exact=False)
            self.assertEqual(
                self.db.read("t").to_pydict(), {"c0": values, "c1": values, "c2": list(map(float, values))}
            )

    def test_every_kind_of_number_goes_to_a_wide_decimal(self):
        for array, expected in [
            (pa.array([2**64 - 1], pa.uint64()), "18446744073709551615"),
            (pa.array([-(2**63)]), "-9223372036854775808"),
            (pa.array([2.675e20]), "267500000000000000000"),
            (pa.array(["-12345678901234567890.125"]), "-12345678901234567890.13"),
            (pa.array([Decimal("1.5")], pa.decimal128(5, 1)), "1.5"),
            (
                pa.array([Decimal("12345678901234567890.125")], pa.decimal256(76, 40)),
                "12345678901234567890.13",
            ),
        ]:
            with self.subTest(array.type):
                self.assertEqual(self.convert(array, "decimal(30,2)", exact=False), [Decimal(expected)])

    def test_a_wide_decimal_makes_a_column_and_filters_it(self):
        values = [Decimal("123456789012345678901234567890.12"), Decimal("123456789012345678901234567890.13")]
        self.db.write("t", pa.table({"d": pa.array(values, pa.decimal128(38, 2))}))
        self.assertEqual(self.db.read("t", where={"d": {"gt": values[0]}}).to_pydict(), {"d": values[1:]})

    def test_a_value_that_does_not_fit_is_refused(self):
        cases = [
            ("int", pa.array([0, 2**31]), "out of range"),
            ("int", pa.array([0, 1.5]), "whole number"),
            ("int", pa.array([None, "1"]), "whole number"),
            ("bigint", pa.array([0, 2**63], pa.uint64()), "9223372036854775808"),
            ("bigint", pa.array([0, Decimal("100.5")], pa.decimal128(38, 18)), "does not fit"),
            ("double", pa.array([0, 2**53 + 1]), "digits would be lost"),
            ("float", pa.array([0, 1e300]), "out of range"),
            ("decimal(4,2)", pa.array([0, 100], pa.decimal128(5, 2)), "out of range"),
            ("decimal(18,0)", pa.array([0, 2**64 + 1], pa.decimal128(38, 0)), "does not fit"),
            ("decimal(20,2)", pa.array([0, 10**18], pa.decimal128(38, 0)), "out of range"),
            ("decimal(38,0)", pa.array([0, 2**130], pa.decimal256(76, 0)), "does not fit"),
            ("string", pa.array([b"", b"\xff"]), "UTF-8"),
            ("boolean", pa.array([None, 2]), "true or false"),
            ("date", pa.array([0, 2932897], pa.date32()), "9999"),
            ("date", pa.array([0, 1], pa.timestamp("s")), "day of the calendar"),
            ("timestamp", pa.array([0, 2**62], pa.timestamp("s")), "9999"),
            ("timestamp", pa.array([0, -1001], pa.timestamp("ns")), "nanoseconds"),
        ]
        self.sql(f"CREATE TABLE t ({', '.join(f'c{i} {case[0]}' for i, case in enumerate(cases))})")
        for index, (_, array, cause) in enumerate(cases):
            with self.subTest(index), self.refused("invalid", "at index 1", f"column 'c{index}'", cause):
                self.db.write("t", pa.table({f"c{index}": array}))
        self.assertEqual(self.db.version(), 1)

    def test_a_time_in_a_dict_is_neither_cut_nor_made_of_a_number(self):
        for values in ([pd.Timestamp("2020-01-01 00:00:00.000000001")], [date(2020, 1, 1), 20200102]):
            with self.subTest(values), self.refused("invalid", "column 'at'"):
                self.db.write("t", [{"at": value} for value in values])
        self.db.write("t", [{"at": NOON}, {"at": pd.NaT}])
        self.assertEqual(self.values("t", "at"), [NOON, None])

    def test_a_type_that_no_column_holds_is_refused(self):
        self.sql("CREATE TABLE t (n string)")
        for arrow, name in [
            (pa.list_(pa.duration("s")), "duration"),
            (pa.time64("us"), "time"),
            (pa.duration("s"), "duration"),
            (pa.month_day_nano_interval(), "interval"),
            (pa.dictionary(pa.int8(), pa.time32("s")), "time"),
        ]:
            for table in ("t", "missing"):
                with self.subTest(arrow), self.refused("invalid", "column 'n'", name):
                    self.db.write(table, pa.table({"n": pa.nulls(1, arrow)}))
        with self.refused("invalid", "column 'n'", "38 digits"):
            self.db.write("missing", pa.table({"n": pa.nulls(1, pa.decimal256(39, 0))}))
        self.assertEqual(self.db.tables(), ["t"])
