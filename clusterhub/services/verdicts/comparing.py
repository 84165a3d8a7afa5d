"""Any tests side by side."""

import math
import re
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field

from clusterhub.hosts import fold_hosts
from clusterhub.models import Role, RunKind
from clusterhub.nccl.comparison import change_percent, circumstances, conditions, differing
from clusterhub.nccl.result import TestResult
from clusterhub.services.actors import Actor
from clusterhub.services.lookup import find_run
from clusterhub.services.nccl_tests import TestLine, describe_test
from clusterhub.services.operations import Id, Input, operation

MAX_TESTS = 8
_MAX_HOSTS_TEXT = 300


def _split(ids: object) -> object:
    """Takes "3,7" as well as a list, since that is how it reads in a URL."""
    listed = ids if isinstance(ids, list) else [ids]
    return [part for item in listed for part in (re.findall(r"[^\s,]+", item) if isinstance(item, str) else [item])]


class Compare(Input):
    ids: Annotated[list[Id], BeforeValidator(_split)] = Field(
        min_length=2, max_length=MAX_TESTS, description="2 to 8 test ids. The others are compared with the first."
    )


class ComparedTest(TestLine):
    change_percent: float | None = Field(description="Its peak against the first test's.")


class ComparedSize(BaseModel):
    size_bytes: int = Field(description="Message size in bytes.")
    busbw_gb_s: list[float | None] = Field(description="For each test; null where it did not measure this size.")
    change_percent: list[float | None] = Field(description="For each test, against the first.")


class Difference(BaseModel):
    what: str = Field(description="What differs, such as Driver, or a variable's name.")
    values: list[str | None] = Field(description="For each test; null where it is not set or not known.")


class Comparison(BaseModel):
    tests: list[ComparedTest] = Field(description="In the order asked for.")
    differences: list[Difference] = Field(description="What else differed: nodes, driver, NCCL, variables and so on.")
    sizes: list[ComparedSize] = Field(description="Every size that any of them measured, smallest first.")


@operation(Role.VIEWER)
def compare_tests(actor: Actor, request: Compare) -> Comparison:
    """Compares tests size by size, and lists what else differed between them."""
    runs = [find_run(actor, id, RunKind.TEST) for id in request.ids]
    tests = [describe_test(run) for run in runs]
    results = [test.result for test in tests]
    facts = [
        {"Nodes": fold_hosts(run.hosts)} | conditions(result) | circumstances(result)
        for run, result in zip(runs, results, strict=True)
    ]
    first = results[0].peak_busbw_gb_s
    return Comparison(
        tests=[
            ComparedTest(**dict(test), change_percent=change_percent(test.peak_busbw_gb_s, first)) for test in tests
        ],
        differences=[
            Difference(what=what, values=[value[:_MAX_HOSTS_TEXT] if value else None for value in values])
            for what, values in differing(facts).items()
        ],
        sizes=_sizes(results),
    )


def _sizes(results: list[TestResult]) -> list[ComparedSize]:
    curves = [{_nominal(size.size_bytes): size.busbw_gb_s for size in result.sizes} for result in results]
    rows = {size: [curve.get(size) for curve in curves] for size in sorted(set().union(*curves) - {0})}
    return [
        ComparedSize(size_bytes=size, busbw_gb_s=row, change_percent=[change_percent(each, row[0]) for each in row])
        for size, row in rows.items()
    ]


def _nominal(size_bytes: int) -> int:
    """The size that was asked for: nccl-tests trims it so that it divides among the ranks."""
    power = 1 << (size_bytes - 1).bit_length()
    return power if math.isclose(size_bytes, power, rel_tol=0.01) else size_bytes
