"""One Spark for all tests of a file: with executor processes, and reachable only on loopback."""

import functools
import os
import sys
import tempfile
import unittest

from lamina.spark import LaminaDataSource
from pyspark.sql import SparkSession
from support import Case


@functools.cache
def session(executors):
    scratch = unittest.enterModuleContext(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
    os.environ.update(
        JAVA_HOME=os.path.join(sys.prefix, "lib", "jvm"),
        JAVA_TOOL_OPTIONS="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",  # For a quick start.
        PYSPARK_PYTHON=sys.executable,
        SPARK_LOCAL_IP="127.0.0.1",
        SPARK_LOCAL_HOSTNAME="127.0.0.1",
        SPARK_LOCAL_DIRS=scratch,
    )
    settings = {
        "spark.master": f"local-cluster[{executors},{2 // executors},1024]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.master.rest.enabled": "false",
        "spark.task.maxFailures": "2",
        "spark.executorEnv.PYTHONPATH": os.environ["PYTHONPATH"],
        "spark.sql.warehouse.dir": scratch,
        "spark.sql.session.timeZone": "America/New_York",
    }
    spark = SparkSession.builder.config(map=settings).getOrCreate()
    unittest.addModuleCleanup(spark.stop)
    spark.dataSource.register(LaminaDataSource)
    return spark


class SparkCase(Case):
    executors = 2

    def setUp(self):
        super().setUp()
        self.spark = session(self.executors)

    def save(self, frame, table, mode="append", source="lamina", **options):
        frame.write.format(source).options(table=table, **options).mode(mode).save(str(self.path))

    def load(self, table, **options):
        return self.spark.read.format("lamina").options(table=table, **options).load(str(self.path))
