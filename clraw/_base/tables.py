"""Tables for terminals and notebooks."""

from collections.abc import Iterable, Sequence


def format_nbytes(nbytes: int) -> str:
    power = min(max(nbytes.bit_length() - 1, 0) // 10, 4)
    return f"{nbytes / 1024**power:.4g} {('B', 'KiB', 'MiB', 'GiB', 'TiB')[power]}"


def as_text(
    rows: Iterable[Sequence[str]], headings: Sequence[str], *, has_figures: bool = False
) -> str:
    """With `has_figures`, every column but the first is aligned to the right."""
    rows, pad = [headings, *rows], str.rjust if has_figures else str.ljust
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = ("  ".join([name.ljust(first), *map(pad, rest, widths)]) for name, *rest in rows)
    return "\n".join(map(str.rstrip, lines))


def as_html(rows: Iterable[Sequence[str]], headings: Sequence[str] = ()) -> str:
    head = f"<thead>{_row('th', headings)}</thead>" if headings else ""
    return f"<table>{head}<tbody>{''.join(_row('td', row) for row in rows)}</tbody></table>"


def _row(tag: str, texts: Sequence[str]) -> str:
    import html  # here, because it is slow to import

    cells = (f'<{tag} style="text-align: left">{html.escape(text)}</{tag}>' for text in texts)
    return f"<tr>{''.join(cells)}</tr>"
