"""Prints, as Markdown tables, the ratios that docs/performance.md quotes."""


def row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def head(*cells):
    print()
    row(*cells)
    print("|" + "---|" * len(cells))


def _number(value, digits):
    return f"{value:,.0f}" if value >= 10**digits else f"{value:#.{digits}g}".rstrip(".")


def figure(first, second, unit, ratio=None):
    ratio = first / second if ratio is None else ratio
    return f"**{_number(ratio, 2)}** ({_number(first, 3)} / {_number(second, 3)} {unit})"


def measured(name, measure, first, second, unit, target=None, ratio=None):
    """A row of the table with the columns Name, Measure, Ratio and Target."""
    ratio = first / second if ratio is None else ratio
    wanted = "" if target is None else f"{target:g}" + ", missed" * (ratio > target)
    row(f"`{name}`", measure, figure(first, second, unit, ratio), wanted)
