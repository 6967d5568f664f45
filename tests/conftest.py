import os
import urllib.request
from contextlib import ExitStack

import pytest
import structlog
from hypothesis import settings

from tests.deployment import Deployment
from tests.services.kafka import KafkaCluster, broker
from tests.services.programs import Unavailable
from tests.services.s3 import LocalS3

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# Or the first `urlopen` would keep, for all later tests, a proxy that its own test had set.
urllib.request.install_opener(urllib.request.build_opener())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """A missing server or program is a skip that says why. In CI, any skip is a failure."""
    if call.excinfo and call.excinfo.errisinstance(Unavailable):
        try:
            pytest.skip(str(call.excinfo.value))
        except pytest.skip.Exception:
            call.excinfo = pytest.ExceptionInfo.from_current()
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def _default_log():
    """A command that a test runs in this process points the log at a stream that then closes."""
    yield
    structlog.reset_defaults()


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    with broker(tmp_path_factory.mktemp("kafka")) as address:
        yield address


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """Its tests are in the xdist group `cluster`, so that there is only one."""
    with KafkaCluster(tmp_path_factory.mktemp("cluster")) as three_brokers:
        yield three_brokers


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    with LocalS3(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def deploy(kafka, tmp_path):
    """Makes deployments on the shared broker, and kills their workers afterwards."""
    with ExitStack() as deployments:
        yield lambda *args, **kwargs: deployments.enter_context(
            Deployment(kafka, tmp_path, *args, **kwargs)
        )
