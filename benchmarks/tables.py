"""Markdown tables, a row printed as each figure is measured."""

from collections.abc import Sequence


def print_head(caption: str, *columns: str) -> None:
    print(f"\n{caption}\n")
    print_row(*columns)
    print("|---" * len(columns) + "|")


def print_row(*cells: object) -> None:
    shown = (f"{cell:,.2f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("|", " | ".join(shown), "|", flush=True)


def print_growth(what: str, pair: Sequence[float]) -> None:
    small, large = pair
    print_row(what, small, large, f"{large / small:.1f}×")
