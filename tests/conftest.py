import os
from pathlib import Path

import pytest
from hypothesis import settings

from clusterhub.models import Role
from clusterhub.services.access.workspaces import default_environment
from clusterhub.services.actors import Actor
from tests.hub import Hub

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def corpus():
    """The folder of real program output, which belongs to other people and so lives outside the project."""
    folder = os.environ.get("CLUSTERHUB_CORPUS")
    if not folder:
        pytest.skip("CLUSTERHUB_CORPUS does not name the corpus folder")
    return Path(folder).resolve()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CLUSTERHUB_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"Skipped, and CLUSTERHUB_NO_SKIPS is set: {report.longrepr}"
    return report


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    """A running hub, shared by the tests of a module."""
    with Hub(tmp_path_factory.mktemp("hub")) as hub:
        yield hub


@pytest.fixture
def admin(db):
    """An actor for calling services in this process, where no worker runs and so nothing is dialled unasked."""

    return Actor("tester", default_environment(), Role.ADMIN)
