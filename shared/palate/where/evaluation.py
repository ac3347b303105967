"""Which records a condition holds for.

It means what it would in Python, except that a comparison is false when a side has no value or
Python would raise an error.
"""

import ast
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import pairwise
from math import inf
from typing import Any

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Flags, Rows
from palate.records import InvalidRecord
from palate.where.columns import LIST, MISSING, NUMBER, Column, kind_of
from palate.where.syntax import Condition

_ARITHMETIC = {ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide}
_COMPARISONS: dict[type[ast.cmpop], Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda left, right: left in right,
    ast.NotIn: lambda left, right: left not in right,
}
_ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)
# Searching this many characters or elements takes about as long as one comparison.
SEARCHED_PER_COMPARISON = 16
# And so does one operation on an array of this many records.
RECORDS_PER_COMPARISON = 100

# A `Column`, an array of numbers with NaN for none, or one plain value for every record.
Operand = Any


def matches(condition: Condition, records: Sequence[Mapping[str, Any]]) -> Flags:
    """Whether the condition holds for each of these plain mappings.

    >>> from palate.where.syntax import parse
    >>> matches(parse("price * 2 < 10"), [{"price": 4}, {"price": 6}, {}]).tolist()
    [True, False, False]
    """
    columns = {name: Column([record.get(name) for record in records]) for name in condition.names}
    return Scope(len(records), columns.__getitem__, {}, {}).test(condition)


@dataclass
class Scope:
    """What a condition's names stand for, and how much work its tests may still do.

    Work is counted in comparisons that are made one at a time, rather than on arrays.
    """

    size: int
    column: Callable[[str], Column]
    params: Mapping[str, Any]
    item: Mapping[str, Any]
    work_left: float = inf
    rows: Rows | None = None  # of the columns, one for each record. By default, their first rows

    def test(self, condition: Condition) -> Flags:
        """Whether it holds for each record. Do not change the result."""
        with np.errstate(all="ignore"):
            return np.broadcast_to(self._truth(condition.tree), self.size)

    def _truth(self, node: ast.expr) -> Any:
        match node:
            case ast.BoolOp(op, values):
                join = np.logical_and if isinstance(op, ast.And) else np.logical_or
                return reduce(join, map(self._truth, values))
            case ast.UnaryOp(ast.Not(), operand):
                return np.logical_not(self._truth(operand))
            case ast.Compare(left, ops, rights):
                pairs = zip(ops, pairwise(map(self._operand, [left, *rights])), strict=True)
                return reduce(np.logical_and, [self._compare(type(op), *two) for op, two in pairs])
        operand = self._operand(node)
        if isinstance(operand, Column):
            held = operand.dictionary.values
            truths = operand.dictionary.tested(bool, lambda codes: held[codes].astype(np.bool_))
            return self._by_record(truths, operand)
        return abs(operand) > 0 if isinstance(operand, np.ndarray) else bool(operand)

    def _operand(self, node: ast.expr) -> Operand:
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                self._spend(self.size // RECORDS_PER_COMPARISON)
                return self.column(name)
            case ast.Attribute(ast.Name(owner), name):
                return (self.params if owner == "params" else self.item).get(name)
            case ast.List(items) | ast.Tuple(items):
                return [value for value in map(self._operand, items) if value is not None]
            case ast.BinOp(left, op, right):
                self._spend(self.size // RECORDS_PER_COMPARISON)
                sides = self._numbers(self._operand(left)), self._numbers(self._operand(right))
                return _finite(_ARITHMETIC[type(op)](*sides))
            case ast.UnaryOp(ast.USub() | ast.UAdd() as op, operand):
                sign = -1 if isinstance(op, ast.USub) else 1
                return _finite(sign * self._numbers(self._operand(operand)))
        return _finite(np.asarray(self._truth(node), float))

    def _compare(self, op: type[ast.cmpop], left: Operand, right: Operand) -> Any:
        """The common cases with arrays, and the rest one value at a time."""
        if left is None or right is None:
            return False
        if op in _ORDERINGS and (_is_numeric(left) or _is_numeric(right)):
            return _COMPARISONS[op](self._numbers(left), self._numbers(right))
        if op in (ast.Eq, ast.NotEq) and _is_single(left):
            left, right = right, left
        if isinstance(left, Column) and op in (ast.Eq, ast.NotEq) and _is_single(right):
            op, right = (ast.In if op is ast.Eq else ast.NotIn), [right]
        self._spend(_length(right))
        if op in (ast.In, ast.NotIn):
            if isinstance(left, np.ndarray) and isinstance(right, list):
                found = np.isin(left, [value for value in right if kind_of(value) == NUMBER])
                return found if op is ast.In else ~found & ~np.isnan(left)
            if isinstance(left, Column) and isinstance(right, list) and all(map(_is_single, right)):
                found = left.dictionary.holding(right)
                kinds = left.dictionary.kinds[: len(found)]
                found = found & (kinds != LIST)
                return self._by_record(found if op is ast.In else ~found & (kinds != MISSING), left)
            if _is_single(left) and isinstance(right, Column) and right.has_only(LIST):
                found = right.dictionary.holding([left])
                is_list = right.dictionary.kinds[: len(found)] == LIST
                return self._by_record(found if op is ast.In else ~found & is_list, right)
        return self._compare_each(op, left, right)

    def _compare_each(self, op: type[ast.cmpop], left: Operand, right: Operand) -> Any:
        """In Python: once for each pair of distinct values, or for each record if that is less."""
        compare = np.vectorize(partial(_holds, _COMPARISONS[op]), [np.bool_])
        (lefts, left_codes), (rights, right_codes) = self._encoded(left), self._encoded(right)
        pairs = len(lefts) * len(rights)
        self._spend(min(pairs, self.size) * (1 + _length(right) // SEARCHED_PER_COMPARISON))
        if isinstance(left, Column) and _is_single(right):
            found = left.dictionary.tested(
                (op.__name__, None, right), lambda new: compare(lefts[new], rights)
            )
            return self._by_record(found, left)
        if _is_single(left) and isinstance(right, Column):
            found = right.dictionary.tested(
                (op.__name__, left, None), lambda new: compare(lefts, rights[new])
            )
            return self._by_record(found, right)
        if pairs > self.size:
            return compare(lefts[left_codes], rights[right_codes])
        return compare(lefts[:, None], rights)[left_codes, right_codes]

    def _by_record(self, by_code: Flags, column: Column) -> Flags:
        return by_code.take(self._own(column.codes))

    def _own(self, by_row: NDArray[Any]) -> NDArray[Any]:
        return by_row[: self.size] if self.rows is None else by_row[self.rows]

    def _spend(self, work: int) -> None:
        self.work_left -= work
        if self.work_left < 0:
            raise InvalidRecord(
                "`where` would take too long on this catalog: make fewer comparisons between "
                "attributes, of the order of strings or of their parts, or store it in a scenario"
            )

    def _numbers(self, operand: Operand) -> Any:
        if isinstance(operand, Column):
            return self._own(operand.numbers)
        return np.float64(operand) if _is_numeric(operand) else np.float64("nan")

    def _encoded(self, operand: Operand) -> tuple[Any, Any]:
        """An array of values, and the index in it of each record's."""
        if isinstance(operand, Column):
            return operand.dictionary.values[: len(operand.dictionary)], self._own(operand.codes)
        if isinstance(operand, np.ndarray):
            values = np.where(np.isnan(operand), None, operand)  # type: ignore[call-overload]
            return values, np.arange(self.size)
        return np.fromiter([operand], object), [0]


def _is_numeric(operand: Operand) -> bool:
    if isinstance(operand, Column):
        return operand.has_only(NUMBER)
    return isinstance(operand, np.ndarray) or kind_of(operand) == NUMBER


def _length(operand: Operand) -> int:
    return len(operand) if isinstance(operand, list | str) else 0


def _is_single(operand: Operand) -> bool:
    return isinstance(operand, str | int | float)


def _finite(numbers: Any) -> Operand:
    """Division by zero gives no value."""
    if np.ndim(numbers):
        return np.where(np.isfinite(numbers), numbers, np.nan)
    return float(numbers) if np.isfinite(numbers) else None


def _holds(compare: Callable[[Any, Any], Any], left: object, right: object) -> bool:
    try:
        return left is not None and right is not None and compare(left, right)
    except TypeError:
        return False
