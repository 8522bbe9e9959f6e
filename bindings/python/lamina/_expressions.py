"""pyarrow's filter expressions, taken apart. Their only exact outward form is the one that pickle uses."""

import ctypes
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from lamina._native import ArrowSchema
from lamina._pushdown import MIRRORED, Condition

COMPARISONS = {
    "equal": "eq",
    "not_equal": "ne",
    "less": "lt",
    "less_equal": "le",
    "greater": "gt",
    "greater_equal": "ge",
}
CONNECTIVES: dict[str, Callable[..., pc.Expression]] = {
    "and_kleene": operator.and_,
    "or_kleene": operator.or_,
    "invert": operator.invert,
    "is_valid": lambda value: value.is_valid(),
    "is_nan": lambda value: value.is_nan(),
}
MATCH_NULLS = 0  # Of Arrow's NullMatchingBehavior.


class Unknown(Exception):
    """The expression has a part that this module does not know."""


@dataclass
class Call:
    function: str
    arguments: list["Node"]
    options: Any = None


Node: TypeAlias = Call | str | pa.Scalar  # A string is the name of a column.


def _steps(schema: pa.Schema) -> Iterator[tuple[str, str]]:
    """The schema's metadata, whose keys repeat, which `schema.metadata` cannot show."""
    with ArrowSchema() as exported:
        schema._export_to_c(ctypes.addressof(exported))
        place, texts = exported.metadata + 4, []
        for _ in range(2 * ctypes.c_int32.from_address(exported.metadata).value):
            size = ctypes.c_int32.from_address(place).value
            texts.append(ctypes.string_at(place + 4, size).decode())
            place += 4 + size
    return zip(texts[::2], texts[1::2], strict=True)


def parse(expression: pc.Expression) -> Node:
    """The steps are in prefix order, and name their values by the columns of a batch with one row."""
    try:
        reader = pa.ipc.open_file(expression.__reduce__()[1][0])
    except pa.ArrowException:
        raise Unknown from None
    values, open_calls = reader.get_batch(0), [Call("", [])]
    for kind, text in _steps(reader.schema):
        if kind == "call":
            open_calls.append(Call(text, []))
        elif kind == "options":
            open_calls[-1].options = values.column(int(text))[0]
        elif kind == "end":
            finished = open_calls.pop()
            open_calls[-1].arguments.append(finished)
        elif kind in ("field_ref", "literal"):
            open_calls[-1].arguments.append(text if kind == "field_ref" else values.column(int(text))[0])
        else:
            raise Unknown
    return open_calls[0].arguments[0]


def operands(node: Node, connective: str) -> list[Node]:
    """Those of a chain of one connective, which may be thousands long."""
    found, left = [], [node]
    while left:
        each = left.pop()
        if isinstance(each, Call) and each.function == connective:
            left += reversed(each.arguments)
        else:
            found.append(each)
    return found


def columns_of(node: Node) -> set[str]:
    found: set[str] = set()
    left = [node]
    while left:
        each = left.pop()
        if isinstance(each, Call):
            left += each.arguments
        elif isinstance(each, str):
            found.add(each)
    return found


def _condition(node: Node) -> Condition | None:
    match node:
        case Call(function, [str(column), pa.Scalar() as value]) if function in COMPARISONS:
            return Condition(column, COMPARISONS[function], value.as_py())
        case Call(function, [pa.Scalar() as value, str(column)]) if function in COMPARISONS:
            return Condition(column, MIRRORED[COMPARISONS[function]], value.as_py())
        case Call("is_valid", [str(column)]):
            return Condition(column, "is_null", False)
        case Call("is_null", [str(column)], options) if not options["nan_is_null"].as_py():
            return Condition(column, "is_null", True)
        case Call("is_in", [str(column)], options):
            return Condition(column, "any_of", options["value_set"].as_py())
        case Call("or_kleene"):
            each = [_condition(choice) for choice in operands(node, "or_kleene")]
            equal = [
                one for one in each if one and each[0] and (one.column, one.test) == (each[0].column, "eq")
            ]
            if len(equal) == len(each):
                return Condition(equal[0].column, "any_of", [one.operand for one in equal])
    return None


def to_condition(node: Node) -> Condition | None:
    try:
        return _condition(node)
    except (OverflowError, ValueError):  # A date or time that Python cannot hold.
        return None


def rebuild(node: Node, schema: pa.Schema) -> pc.Expression:
    """The expression again, but with NaN above every number, as in the engine and in DuckDB."""
    if not isinstance(node, Call):
        return pc.field(node) if isinstance(node, str) else pc.scalar(node)
    if node.function in ("and_kleene", "or_kleene"):
        chain = [rebuild(each, schema) for each in operands(node, node.function)]
        while len(chain) > 1:
            chain = [*map(CONNECTIVES[node.function], chain[::2], chain[1::2]), *chain[len(chain) // 2 * 2 :]]
        return chain[0]
    arguments = [rebuild(each, schema) for each in node.arguments]
    if node.function in CONNECTIVES:
        return CONNECTIVES[node.function](*arguments)
    if node.function == "is_null":
        return arguments[0].is_null(nan_is_null=node.options["nan_is_null"].as_py())
    if node.function == "is_in":
        values = node.options["value_set"].values
        if pa.types.is_floating(values.type):  # pyarrow compares their bits, so 0 would miss -0.
            signless = pc.or_(pc.equal(values, 0), pc.is_nan(values))
            values = pa.concat_arrays([values, pc.negate(values.filter(signless))])
        skips_nulls = node.options["null_matching_behavior"].as_py() != MATCH_NULLS
        return pc.is_in(arguments[0], value_set=values, skip_nulls=skips_nulls)
    if node.function not in COMPARISONS:
        raise Unknown
    compared, condition = getattr(pc, node.function)(*arguments), to_condition(node)
    is_upward = condition and condition.test in ("gt", "ge") and condition.operand is not None
    if condition and is_upward and pa.types.is_floating(schema.field(condition.column).type):
        is_number = condition.operand == condition.operand
        return compared | pc.field(condition.column).is_nan() if is_number else compared
    return compared
