"""One small Spark job, for CI."""

from spark_support import SparkCase
from support import example, numbers


class Smoke(SparkCase):
    executors = 1  # Starting one is much of the cost.

    def test_copies_an_old_version_in_four_tasks_and_one_commit(self):
        old = self.db.write("t", numbers(0, 1000)).version
        latest = self.db.write("t", numbers(0, 1), mode="overwrite").version
        self.save(self.load("t", version=old, splits=4), "t")
        self.assertEqual(self.db.version(), latest + 1)
        self.assertEqual(self.values("t"), [0, *range(1000)])

    def test_runs_the_example_of_the_manual(self):
        names = {"spark": self.spark, "frame": self.spark.range(3, numPartitions=1)}
        exec(example("docs/python.md", 1).replace("/mnt/data/air.db", str(self.path)), names)
        self.assertEqual(sorted(row.id for row in names["old"].collect()), [0, 1, 2])
