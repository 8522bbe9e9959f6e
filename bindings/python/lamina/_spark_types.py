"""Spark's types and Arrow's. PySpark's own conversion is internal, and changes between releases."""

import pyarrow as pa
from pyspark.sql import types

from lamina._errors import Error

PAIRS = [
    (types.BooleanType, pa.bool_()),
    (types.ByteType, pa.int8()),
    (types.ShortType, pa.int16()),
    (types.IntegerType, pa.int32()),
    (types.LongType, pa.int64()),
    (types.FloatType, pa.float32()),
    (types.DoubleType, pa.float64()),
    (types.StringType, pa.string()),
    (types.BinaryType, pa.binary()),
    (types.DateType, pa.date32()),
    (types.TimestampType, pa.timestamp("us", "UTC")),
    (types.TimestampNTZType, pa.timestamp("us")),
    (types.NullType, pa.null()),
]
ARROW_TYPES = dict(PAIRS)
SPARK_TYPES = {arrow: spark for spark, arrow in PAIRS}


def _arrow_type(field: types.StructField) -> pa.DataType:
    spark = field.dataType
    if isinstance(spark, types.DecimalType):
        return pa.decimal128(spark.precision, spark.scale)
    if type(spark) not in ARROW_TYPES:
        raise Error(
            "invalid",
            f"column '{field.name}': no column can hold Spark's type {spark.simpleString()}; "
            "convert it or leave it out",
        )
    return ARROW_TYPES[type(spark)]


def to_arrow(schema: types.StructType) -> pa.Schema:
    """Every field is nullable, as Spark marks a column not null by the accident of how it was computed."""
    return pa.schema([(field.name, _arrow_type(field)) for field in schema])


def _spark_type(arrow: pa.DataType) -> types.DataType:
    if pa.types.is_decimal(arrow):
        return types.DecimalType(arrow.precision, arrow.scale)
    return SPARK_TYPES[arrow]()


def to_spark(schema: pa.Schema) -> types.StructType:
    return types.StructType([types.StructField(f.name, _spark_type(f.type), f.nullable) for f in schema])
