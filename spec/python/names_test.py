"""Which table a name means: at a point in history, and to a job."""

import lamina
from support import Case, numbers


class Names(Case):
    def test_a_name_means_the_table_that_had_it_then(self):
        self.sql("CREATE TABLE live AS SELECT 'old' AS word; CREATE TABLE fresh AS SELECT 'new' AS word")
        self.command("tag", "before")
        self.sql("BEGIN; DROP TABLE live; ALTER TABLE fresh RENAME TO live; COMMIT")
        self.assertEqual(self.db.read("live", tag="before").to_pylist(), [{"word": "old"}])
        self.assertEqual(self.db.read("fresh", tag="before").to_pylist(), [{"word": "new"}])
        self.assertEqual(self.db.read("live").to_pylist(), [{"word": "new"}])

    def test_a_job_is_refused_for_another_table(self):
        self.db.write("first", numbers(0, 3), job="nightly")
        self.db.write("second", numbers(0, 1))
        for table in ("second", "new"):
            with self.assertRaises(lamina.Error) as raised:
                self.db.write(table, numbers(0, 3), job="nightly")
            self.assertEqual(raised.exception.code, "exists")
        file = self.directory / "rows.csv"
        file.write_text("n\n1\n")
        with self.assertRaisesRegex(lamina.Error, "has been done for table 'first'"):
            self.db.load("new", [file, file], job="nightly")
        self.assertTrue(self.db.write("first", numbers(0, 3), job="nightly").replayed)
        self.assertEqual(self.db.tables(), ["first", "second"])
