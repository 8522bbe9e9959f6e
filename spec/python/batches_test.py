"""Arrow data of several blocks, which is written a column at a time."""

import math
import struct

import pyarrow as pa
from support import Case

ROWS = 20_000


def column(make, kind):
    return pa.array([None if n % 11 == 3 else make(n) for n in range(ROWS)], kind)


class Batches(Case):
    def check_refused(self, data, code, *words):
        with self.refused(code, *words):
            self.db.write("t", data)
        self.assertEqual(self.db.read("t").num_rows, 0)

    def test_reads_back_from_any_offset(self):
        data = pa.table(
            {
                "l": column(lambda n: n * 7919, pa.int64()),
                "i": column(lambda n: -n, pa.int32()),
                "d": column(lambda n: n / 8, pa.float64()),
                "day": column(lambda n: n, pa.date32()),
                "ms": column(lambda n: n, pa.timestamp("ms", "UTC")),
                "ns": column(lambda n: n * 1000, pa.timestamp("ns", "UTC")),
                "s": column(lambda n: "é" * (n % 4), pa.string()),
                "z": column(lambda n: bytes([n % 256]), pa.large_binary()),
                "coded": column(lambda n: str(n % 5), pa.string()).dictionary_encode(),
            }
        )
        for offset in (0, 5, 64):
            self.db.write("t", data.slice(offset), mode="overwrite")
            stored = self.db.read("t")
            self.assertTrue(stored.equals(data.slice(offset).cast(stored.schema)))

    def test_stores_one_nan(self):
        odd = struct.pack("<Q", 0xFFF8_0000_0000_0001) * ROWS
        self.db.write(
            "t", pa.table({"d": pa.Array.from_buffers(pa.float64(), ROWS, [None, pa.py_buffer(odd)])})
        )
        stored = self.db.read("t")["d"][ROWS - 1].as_py()
        self.assertEqual(struct.pack("<d", stored), struct.pack("<d", math.nan))

    def test_names_the_first_bad_row(self):
        self.db.create_table("t", pa.schema([pa.field("a", pa.int32(), False), ("b", pa.int32())]))

        def having(bad):
            return [bad.get(n, n) for n in range(ROWS)]

        late, early = {9001: 2**31}, {9000: 2**31}
        self.check_refused(pa.table({"a": having(late), "b": having(early)}), "invalid", "index 9000", "'b'")
        self.check_refused(
            pa.table({"a": having({9000: None}), "b": having(late)}), "constraint", "index 9000", "'a'"
        )

    def test_refuses_a_character_that_is_cut_in_two(self):
        self.db.create_table("t", pa.schema([("s", pa.string())]))
        cut = pa.array([b"ok"] * ROWS + [b"\xc3", b"\xa9"])
        self.check_refused(pa.table({"s": cut}), "invalid", f"index {ROWS}", "UTF-8")

    def test_refuses_a_long_key(self):
        self.db.create_table("t", pa.schema([("k", pa.string())]), key="k")
        keys = [str(n) for n in range(ROWS)] + ["k" * 9000]
        self.check_refused(pa.table({"k": keys}), "limit", f"index {ROWS}", "a key may have")
