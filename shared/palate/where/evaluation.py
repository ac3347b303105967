"""Which records a condition holds for.

It means what it would in Python, except that a comparison is false when a side has no value or
Python would raise an error.
"""

import ast
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from math import inf
from typing import Any

import numpy as np

from palate.kernels.arrays import Flags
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
        if isinstance(operand, Column) and self._is(operand):
            return (operand.kinds[: self.size] == NUMBER) & ~operand.holding([0], self.size)
        if isinstance(operand, np.ndarray):
            return abs(operand) > 0
        return self._values(operand).astype(np.bool_)

    def _operand(self, node: ast.expr) -> Operand:
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return self.column(name)
            case ast.Attribute(ast.Name(owner), name):
                return (self.params if owner == "params" else self.item).get(name)
            case ast.List(items) | ast.Tuple(items):
                return [value for value in map(self._operand, items) if value is not None]
            case ast.BinOp(left, op, right):
                sides = self._numbers(self._operand(left)), self._numbers(self._operand(right))
                return _finite(_ARITHMETIC[type(op)](*sides))
            case ast.UnaryOp(ast.USub() | ast.UAdd() as op, operand):
                sign = -1 if isinstance(op, ast.USub) else 1
                return _finite(sign * self._numbers(self._operand(operand)))
        return _finite(np.asarray(self._truth(node), float))

    def _compare(self, op: type[ast.cmpop], left: Operand, right: Operand) -> Any:
        """The common cases with arrays, and the rest one record at a time."""
        if left is None or right is None:
            return False
        if op in _ORDERINGS and (self._is(left) or self._is(right)):
            return _COMPARISONS[op](self._numbers(left), self._numbers(right))
        if op in (ast.Eq, ast.NotEq) and _is_single(left):
            left, right = right, left
        if isinstance(left, Column) and op in (ast.Eq, ast.NotEq) and _is_single(right):
            op, right = (ast.In if op is ast.Eq else ast.NotIn), [right]
        length = len(right) if isinstance(right, list | str) else 0
        self._spend(length)
        if op in (ast.In, ast.NotIn):
            if isinstance(left, np.ndarray) and isinstance(right, list):
                found = np.isin(left, [value for value in right if kind_of(value) == NUMBER])
                return found if op is ast.In else ~found & ~np.isnan(left)
            if isinstance(left, Column) and isinstance(right, list) and all(map(_is_single, right)):
                kinds = left.kinds[: self.size]
                found = left.holding(right, self.size) & (kinds != LIST)
                return found if op is ast.In else ~found & (kinds != MISSING)
            if _is_single(left) and isinstance(right, Column) and self._is(right, LIST):
                found = right.holding([left], self.size)
                return found if op is ast.In else ~found & (right.kinds[: self.size] == LIST)
        if isinstance(left, Column | np.ndarray) or isinstance(right, Column | np.ndarray):
            self._spend(self.size * (1 + length // SEARCHED_PER_COMPARISON))
        holds = np.frompyfunc(lambda *two: _holds(_COMPARISONS[op], *two), 2, 1)
        return np.asarray(holds(self._values(left), self._values(right)), np.bool_)

    def _spend(self, work: int) -> None:
        self.work_left -= work
        if self.work_left < 0:
            raise InvalidRecord(
                "`where` would take too long on this catalog: make fewer comparisons between "
                "attributes, of the order of strings or of their parts, or store it in a scenario"
            )

    def _is(self, operand: Operand, kind: int = NUMBER) -> bool:
        """Whether every value that it has is of this kind."""
        if isinstance(operand, Column):
            return operand.kinds_held <= {kind, MISSING}
        return (NUMBER if isinstance(operand, np.ndarray) else kind_of(operand)) == kind

    def _numbers(self, operand: Operand) -> Any:
        if isinstance(operand, Column):
            return operand.numbers[: self.size]
        return np.float64(operand) if self._is(operand) else np.float64("nan")

    def _values(self, operand: Operand) -> Any:
        if isinstance(operand, Column):
            return operand.values[: self.size]
        if isinstance(operand, np.ndarray):
            return np.where(np.isnan(operand), None, operand)  # type: ignore[call-overload]
        return np.fromiter([operand], object).reshape(())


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
