import pytest

from tests.helpers.runs import add_run


@pytest.fixture(params=["uipath", "google", "local"])
def service(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def addresses(fbr, service):
    """Add the runs 1 to 6, and return their addresses by number."""
    return {number: add_run(fbr, service, number) for number in range(1, 7)}
