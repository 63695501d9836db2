"""Markdown tables."""

from collections.abc import Iterable, Sequence


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Empty if there are no rows."""
    lines = [[" ".join(cell.split()).replace("|", r"\|") for cell in row] for row in rows]
    ruled = [header, ["---"] * len(header), *lines] if lines else []
    return "\n".join(f"| {' | '.join(line)} |" for line in ruled)
