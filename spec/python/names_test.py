"""Names at a point in history."""

from support import Case


class Names(Case):
    def test_a_name_means_the_table_that_had_it_then(self):
        self.sql("CREATE TABLE live AS SELECT 'old' AS word; CREATE TABLE fresh AS SELECT 'new' AS word")
        self.command("tag", "before")
        self.sql("BEGIN; DROP TABLE live; ALTER TABLE fresh RENAME TO live; COMMIT")
        self.assertEqual(self.db.read("live", tag="before").to_pylist(), [{"word": "old"}])
        self.assertEqual(self.db.read("fresh", tag="before").to_pylist(), [{"word": "new"}])
        self.assertEqual(self.db.read("live").to_pylist(), [{"word": "new"}])
