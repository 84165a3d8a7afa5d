"""Figures as they appear in sentences, tables and charts."""

from humanize import naturalsize


def bandwidth_text(gb_s: float) -> str:
    """Three significant digits, and never an exponent."""
    decimals = 0 if gb_s >= 100 or not gb_s else 1 if gb_s >= 10 else 2 if gb_s >= 1 else 3
    return f"{gb_s:,.{decimals}f} GB/s"


def size_text(size_bytes: int) -> str:
    return naturalsize(size_bytes, binary=True, format="%.4g").replace("Bytes", "B").replace("Byte", "B")
