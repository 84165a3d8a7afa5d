"""Results as files. A CSV holds only numbers and the hub's own words, so nothing in it can become a formula."""

import csv
import io
from collections.abc import Iterable, Iterator
from typing import Literal

from pydantic import BaseModel, Field

from clusterhub.models import Role
from clusterhub.nccl.result import Reading, SizeResult
from clusterhub.services.actors import Actor
from clusterhub.services.downloads import Download
from clusterhub.services.nccl_tests import TestRef, get_test
from clusterhub.services.operations import Input, operation
from clusterhub.services.verdicts.comparing import Compare, compare_tests
from clusterhub.services.verdicts.trend import Trend, TrendPoint, TrendQuery, get_trend

_BEST = ("size_bytes", "busbw_gb_s", "algbw_gb_s", "time_us")
_HALVES = ("out_of_place", "in_place")


class Format(Input):
    format: Literal["csv", "json"] = Field("csv", description="csv or json. Default: csv.")


class ExportTest(Format, TestRef):
    pass


class ExportComparison(Format, Compare):
    pass


class ExportTrend(Format, TrendQuery):
    limit: int = Field(10_000, ge=1, le=10_000, description="Most tests in the file, up to 10,000. Default: 10,000.")


@operation(Role.VIEWER)
def export_test(actor: Actor, request: ExportTest) -> Download:
    """Downloads a test: its sizes as CSV, or all of it as JSON."""
    test = get_test(actor, request)
    header = [*_BEST, *(f"{half}_{name}" for half in _HALVES for name in Reading.model_fields)]
    return _file(f"test-{test.id}", request, test, header, map(_size_row, test.result.sizes))


@operation(Role.VIEWER)
def export_comparison(actor: Actor, request: ExportComparison) -> Download:
    """Downloads a comparison of tests."""
    comparison = compare_tests(actor, request)
    header = [
        "size_bytes",
        *(f"test_{id}_busbw_gb_s" for id in request.ids),
        *(f"test_{id}_change_percent" for id in request.ids[1:]),
    ]
    rows = ([size.size_bytes, *size.busbw_gb_s, *size.change_percent[1:]] for size in comparison.sizes)
    return _file("tests-" + "-".join(map(str, request.ids)), request, comparison, header, rows)


@operation(Role.VIEWER)
def export_trend(actor: Actor, request: ExportTrend) -> Download:
    """Downloads a cluster's peaks over time."""
    trend = get_trend(actor, request)
    return _file(f"{trend.cluster}-trend", request, trend, list(TrendPoint.model_fields), _trend_rows(trend))


def _trend_rows(trend: Trend) -> Iterator[Iterable[object]]:
    for point in trend.model_dump(mode="json")["items"]:
        yield point.values()


def _size_row(size: SizeResult) -> list[object]:
    halves = [getattr(size, half) for half in _HALVES]
    readings = [half and getattr(half, name) for half in halves for name in Reading.model_fields]
    return [*(getattr(size, name) for name in _BEST), *readings]


def _file(name: str, how: Format, whole: BaseModel, header: list[str], rows: Iterable[Iterable[object]]) -> Download:
    if how.format == "json":
        return Download(f"{name}.json", "application/json", whole.model_dump_json(indent=2))
    text = io.StringIO()
    csv.writer(text).writerows([header, *rows])
    return Download(f"{name}.csv", "text/csv; charset=utf-8", text.getvalue())
