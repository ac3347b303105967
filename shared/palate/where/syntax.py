"""Parsing a condition, and refusing anything but the allowed syntax."""

import ast
import io
import tokenize
import warnings
from functools import lru_cache
from typing import NamedTuple, NoReturn

from palate.records import InvalidRecord

MAX_CHARACTERS, MAX_LEVELS = 2000, 20
MAX_INTEGER = 2**63
ALLOWED = "use names, numbers, strings, lists, comparisons, `in`, `and`, `or`, `not` and `+ - * /`"
TOO_DEEP = f"it is nested more than {MAX_LEVELS} levels deep"
_SHOWN_CHARACTERS = 30
_SPACES = str.maketrans("\r\n\t", "   ")


class Condition(NamedTuple):
    """A parsed condition. Each of the dicts has a name's first position in the text."""

    text: str
    tree: ast.expr
    names: dict[str, int]  # such as `price`
    params: dict[str, int]  # such as `params.most`
    item_names: dict[str, int]  # such as `item.brand`

    def refuse(self, problem: str, position: int) -> NoReturn:
        _refuse(self.text, problem, position)


@lru_cache(1024)
def parse(text: str) -> Condition:
    """`InvalidRecord`, which points at the place, if the text is not a condition.

    >>> parse("price < params.most and 'de' in regions").names
    {'price': 0, 'regions': 32}
    >>> parse("len(tags) > 2")  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    palate.records.InvalidRecord: `where`, at character 1 (`len(tags) > 2`): that is not allowed...
    """
    if len(text) > MAX_CHARACTERS:
        _refuse(text, f"it is longer than {MAX_CHARACTERS:,} characters", MAX_CHARACTERS)
    return _Parser(text).condition


class _Parser:
    def __init__(self, text: str) -> None:
        self._text, self._line = text, text.translate(_SPACES).lstrip(" ")
        self._indent = len(text) - len(self._line)
        self.condition = Condition(text, self._tree(), {}, {}, {})
        if "#" in text or text.count("(") > MAX_LEVELS:
            self._check_tokens()
        self._check(self.condition.tree, 1)

    def _tree(self) -> ast.expr:
        try:
            with warnings.catch_warnings(action="ignore"):  # such as for an unknown escape
                return ast.parse(self._line, mode="eval").body
        except SyntaxError as error:
            problem = TOO_DEEP if "nested" in error.msg else error.msg
            position = error.offset - 1 if error.offset else len(self._line)
            _refuse(self._text, problem, self._indent + position)
        except (MemoryError, RecursionError):
            _refuse(self._text, TOO_DEEP, 0)
        except ValueError:
            _refuse(self._text, "it holds a character that is not text", 0)

    def _check_tokens(self) -> None:
        """Comments and brackets leave no trace in the tree."""
        depth = 0
        for token in tokenize.generate_tokens(io.StringIO(self._line).readline):
            depth += (token.exact_type == tokenize.LPAR) - (token.exact_type == tokenize.RPAR)
            if token.type == tokenize.COMMENT or depth > MAX_LEVELS:
                problem = TOO_DEEP if depth > MAX_LEVELS else "comments are not allowed"
                _refuse(self._text, problem, self._indent + token.start[1])

    def _check(self, node: ast.expr, level: int) -> None:
        if level > MAX_LEVELS:
            _refuse(self._text, TOO_DEEP, self._position(node))
        for child in self._children(node):
            self._check(child, level + 1)

    def _children(self, node: ast.expr) -> list[ast.expr]:
        match node:
            case ast.BoolOp(values=values):
                return values
            case ast.Compare(left, ops, rights) if not {ast.Is, ast.IsNot} & set(map(type, ops)):
                return [left, *rights]
            case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult() | ast.Div(), right):
                return [self._numeric(left), self._numeric(right)]
            case ast.UnaryOp(ast.USub() | ast.UAdd(), operand):
                return [self._numeric(operand)]
            case ast.UnaryOp(ast.Not(), operand):
                return [operand]
            case ast.List(items) | ast.Tuple(items) if all(map(_is_single_value, items)):
                return items
            case ast.Attribute(ast.Name("params"), name):
                self.condition.params.setdefault(name, self._position(node))
            case ast.Attribute(ast.Name("item"), name):
                self.condition.item_names.setdefault(name, self._position(node))
            case ast.Name(name):
                self.condition.names.setdefault(name, self._position(node))
            case ast.Constant(str() | float()):
                pass
            case ast.Constant(int(number)) if number < MAX_INTEGER:
                pass
            case _:
                _refuse(self._text, f"that is not allowed: {ALLOWED}", self._position(node))
        return []

    def _numeric(self, node: ast.expr) -> ast.expr:
        match node:
            case ast.List() | ast.Tuple() | ast.Constant(str()):
                _refuse(self._text, "`+ - * /` work only on numbers", self._position(node))
        return node

    def _position(self, node: ast.expr) -> int:
        """The parser counts bytes."""
        return self._indent + len(self._line.encode()[: node.col_offset].decode())


def _is_single_value(node: ast.expr) -> bool:
    """Whether it is the same for every record, as what a list holds must be."""
    node = node.operand if isinstance(node, ast.UnaryOp) else node
    return isinstance(node, ast.Constant | ast.Attribute)


def _refuse(text: str, problem: str, position: int) -> NoReturn:
    shown = text[position : position + _SHOWN_CHARACTERS].encode(errors="replace").decode()
    place = f"character {position + 1} (`{shown}`)" if shown else "its end"
    raise InvalidRecord(f"`where`, at {place}: {problem}") from None
