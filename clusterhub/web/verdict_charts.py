"""What the charts of results are drawn from. No label holds text from a node or a user."""

from typing import Any

from clusterhub.nccl.options import DEFAULT_MAX_BYTES, SMALLEST_BYTES
from clusterhub.nccl.result import TestResult
from clusterhub.nccl.wording import size_text
from clusterhub.services.verdicts.comparing import Comparison
from clusterhub.services.verdicts.trend import Trend, TrendPoint

_BLUE, _RED, _GREY = "#2b8ae6", "#d63939", "#868e96"
_BUSBW_AXIS = {"title": {"text": "Bus bandwidth (GB/s)"}, "rangemode": "tozero"}
_POWERS = [1 << power for power in range(41)]
_SIZE_AXIS = {
    "type": "log",
    "title": {"text": "Message size"},
    "tickvals": _POWERS[::3],
    "ticktext": [size_text(size) for size in _POWERS[::3]],
}


def curve(result: TestResult) -> dict[str, Any]:
    """For curve.js, which adds rows as they arrive and switches between bandwidth and latency."""
    sizes = [size for size in result.sizes if size.size_bytes]
    band = []
    if expected := result.expected:
        first = sizes[0].size_bytes if sizes else SMALLEST_BYTES
        # On to the size that a verdict needs, so that a sweep which stopped short is seen to have done so.
        last = max(sizes[-1].size_bytes, expected.judged_from_bytes) if sizes else DEFAULT_MAX_BYTES
        span = [first, *(size for size in _POWERS if first < size < last), last]
        band = [(size, *expected.band_at(size)) for size in span]
    return {
        "sizes": [size.model_dump(include={"size_bytes", "busbw_gb_s", "algbw_gb_s", "time_us"}) for size in sizes],
        "band": band,
        "baseline": result.baseline.peak_busbw_gb_s if result.baseline and not result.baseline.differences else None,
        "xaxis": _SIZE_AXIS,
    }


def overlay(comparison: Comparison) -> dict[str, Any]:
    lines = [
        {
            "name": f"Test {test.id}",
            "mode": "lines+markers",
            "connectgaps": True,
            "x": [size.size_bytes for size in comparison.sizes],
            "y": [size.busbw_gb_s[index] for size in comparison.sizes],
            "text": [size_text(size.size_bytes) for size in comparison.sizes],
            "hovertemplate": "%{y} GB/s at %{text}",
        }
        for index, test in enumerate(comparison.tests)
    ]
    return {"data": lines, "layout": {"xaxis": _SIZE_AXIS, "yaxis": _BUSBW_AXIS}}


def trend(history: Trend) -> dict[str, Any]:
    def trace(name: str, points: list[TrendPoint], mode: str, colour: str, symbol: str) -> dict[str, Any]:
        return {
            "name": name,
            "mode": mode,
            "line": {"color": colour},
            "marker": {"color": colour, "symbol": symbol, "size": 12 if symbol == "x" else 8},
            "x": [point.at for point in points],
            "y": [point.peak_busbw_gb_s for point in points],
            "text": [f"Test {point.test_id}, {point.collective}, {point.status}" for point in points],
            "hovertemplate": "%{text}<br>%{y} GB/s, %{x}<extra></extra>",
        }

    points = history.items[::-1]
    lines = [
        trace("Full tests", [point for point in points if point.full], "lines+markers", _BLUE, "circle"),
        trace("Experiments", [point for point in points if not point.full], "markers", _GREY, "circle-open"),
        trace("Failed", [point for point in points if point.status == "failed"], "markers", _RED, "x"),
    ]
    layout: dict[str, Any] = {"xaxis": {"type": "date", "title": {"text": "UTC"}}, "yaxis": _BUSBW_AXIS}
    if peak := history.baseline_busbw_gb_s:
        across = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": peak, "y1": peak}
        layout["shapes"] = [across | {"line": {"dash": "dot", "color": _GREY}, "name": "Baseline", "showlegend": True}]
    return {"data": lines, "layout": layout | {"showlegend": True}}
