"""Runs each conformance test once for each back end. A back end is named by the fixture of its driver."""

import pytest

from tests.helpers.session_drivers import create_session_driver

FAKE_AND_LOCAL_BACKENDS = ["local", "uipath", "google"]
REAL_SERVER_BACKENDS = [
    pytest.param(name, marks=pytest.mark.xdist_group(name))
    for name in ("mlflow_service", "phoenix", "phoenix_with_login")
]


def pytest_generate_tests(metafunc):
    use_real_servers = metafunc.config.getoption("--real-servers")
    backends = REAL_SERVER_BACKENDS if use_real_servers else FAKE_AND_LOCAL_BACKENDS
    if "sessions" in metafunc.fixturenames and not use_real_servers:
        backends = ["local"]  # UiPath and Google have no verdicts on a whole session
    metafunc.parametrize("service", backends, indirect=True)


@pytest.fixture
def service(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def sessions(service, fbr):
    return create_session_driver(service, fbr)
