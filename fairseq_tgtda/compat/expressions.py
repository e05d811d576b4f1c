"""What fairseq gets in place of `eval`, which it calls on dozens of settings that a checkpoint can hold."""

import ast
import operator
from collections.abc import Callable
from typing import Any

_MAX_VALUE_SIZE = 100_000  # items in a value, or bits in an integer
_ARITHMETIC: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Pow: operator.pow,
}


class UnsafeSettingError(SystemExit, ValueError):
    """Ends a command with one line and no traceback, and is an ordinary exception to a program that catches it."""

    def __init__(self, text: str, problem: str) -> None:
        super().__init__(f"error: the setting {text[:100]!r}, from a checkpoint or an option, {problem}")


def _measure_size(value: Any) -> int:
    if isinstance(value, list | tuple):
        return 1 + sum(map(_measure_size, value))
    return 1 + value.bit_length() if isinstance(value, int) else 1


def _apply_operator(operation: ast.operator, left: Any, right: Any) -> Any:
    if not all(isinstance(side, int | float | list | tuple) for side in (left, right)):
        raise ValueError
    if isinstance(operation, ast.Mult) and isinstance(right, list | tuple):
        left, right = right, left
    repeats = isinstance(operation, ast.Pow) or (isinstance(operation, ast.Mult) and isinstance(left, list | tuple))
    if (_measure_size(left) * abs(right) if repeats else _measure_size(left) + _measure_size(right)) > _MAX_VALUE_SIZE:
        raise ValueError
    return _ARITHMETIC[type(operation)](left, right)


def _evaluate_node(node: ast.expr) -> Any:
    match node:
        case ast.List(items):
            return [_evaluate_node(item) for item in items]
        case ast.Tuple(items):
            return tuple(_evaluate_node(item) for item in items)
        case ast.BinOp(left, operation, right):
            return _apply_operator(operation, _evaluate_node(left), _evaluate_node(right))
        case ast.UnaryOp(ast.USub(), operand):
            return -_evaluate_node(operand)
    return ast.literal_eval(node)


def evaluate(text: str) -> Any:
    """Return the value of literals and arithmetic, such as `[(512, 3)] * 20`. Names and calls are refused."""
    if not isinstance(text, str):
        raise TypeError(f"expected a string, got {type(text).__name__}")  # as eval does; eval_bool relies on it
    try:
        return _evaluate_node(ast.parse(text.strip(), mode="eval").body)
    except SyntaxError, ValueError, TypeError, KeyError, ArithmeticError, RecursionError, MemoryError:
        raise UnsafeSettingError(text, "is not plain data of a modest size, and was not run") from None
