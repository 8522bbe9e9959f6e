"""One small Spark job, for CI."""

from spark_support import SparkCase
from support import example


class Smoke(SparkCase):
    executors = 1  # Starting one is much of the cost.

    def test_the_manuals_example_writes_from_four_tasks_and_reads_that_version_later(self):
        names = {"spark": self.spark, "frame": self.spark.range(1000, numPartitions=4)}
        exec(example("docs/python.md", 1).replace("/mnt/data/air.db", str(self.path)), names)
        self.assertEqual(self.db.version(), 2)
        self.sql("DELETE FROM flights WHERE id > 0")
        self.assertEqual(sorted(row.id for row in names["old"].collect()), list(range(1000)))
