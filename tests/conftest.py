import gc
import os
import socket
from pathlib import Path
from types import SimpleNamespace

import pytest

pytest.register_assert_rewrite(
    "tests.helpers.apply_helpers",
    "tests.helpers.cli_runner",
    "tests.helpers.console_blocks",
    "tests.helpers.copies",
    "tests.helpers.github_workflow",
    "tests.helpers.recordings",
)

from tests.fakes.google import FakeGoogle  # noqa: E402
from tests.fakes.mlflow import NO_TELEMETRY, MLflowProxy, run_mlflow_server  # noqa: E402
from tests.fakes.phoenix import PhoenixProxy, generate_secret, run_phoenix_server  # noqa: E402
from tests.fakes.uipath import FakeUiPath  # noqa: E402
from tests.helpers.cli_runner import FastClock, Project  # noqa: E402
from tests.helpers.phoenix_driver import PhoenixClient, PhoenixDriver  # noqa: E402
from tests.helpers.service_drivers import GoogleDriver, LocalDriver, UiPathDriver  # noqa: E402

_ALLOWED_VARIABLES = {"PATH", "TMPDIR", "LD_LIBRARY_PATH"}
# Windows requires these to open sockets, start processes and locate the temporary directory.
_ALLOWED_VARIABLES |= {"SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATHEXT", "TEMP", "TMP"}
_FAST_GIT_CONFIG = "[maintenance]\nauto = false\n[receive]\nautogc = false\n[init]\ntemplateDir =\n"
# Under Wine, OpenSSL fails to initialize without the WINE* variables.
_ALLOWED_PREFIXES = ("PYTEST_", "TEST_", "COVERAGE_", "WINE")


def pytest_addoption(parser):
    parser.addoption(
        "--real-servers",
        action="store_true",
        help="run tests/conformance on MLflow and Phoenix instead of the fake servers and the local store",
    )


def pytest_xdist_auto_num_workers():
    """Return one more than the CPU count, because tests spend a third of their time waiting for I/O."""
    return min(os.process_cpu_count() + 1, 16)


def pytest_collection_finish():
    """Freeze the garbage collector's current objects, as `fbr` does, because most are long-lived."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(autouse=True, scope="session")
def _loopback_only(tmp_path_factory):
    """Remove the machine's credentials, proxies and logins, and reject connections to other hosts."""
    real_getaddrinfo = socket.getaddrinfo

    def resolve_loopback_only(host, *arguments, **options):
        assert host in ("127.0.0.1", "localhost", None), f"a test tried to reach {host}"
        return real_getaddrinfo(host, *arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name not in _ALLOWED_VARIABLES and not name.startswith(_ALLOWED_PREFIXES):
                patch.delenv(name)
        home = str(tmp_path_factory.mktemp("home"))
        Path(home, ".gitconfig").write_text(_FAST_GIT_CONFIG)
        fixed_variables = {
            "HOME": home,
            "USERPROFILE": home,
            "APPDATA": home,
            "NO_GCE_CHECK": "true",
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        for name, value in (NO_TELEMETRY | fixed_variables).items():
            patch.setenv(name, value)
        patch.setattr(socket, "getaddrinfo", resolve_loopback_only)
        yield


@pytest.fixture
def uipath():
    with FakeUiPath(FastClock()) as server:
        yield UiPathDriver(server)


@pytest.fixture
def google():
    with FakeGoogle(FastClock()) as server:
        yield GoogleDriver(server)


@pytest.fixture
def local(tmp_path, monkeypatch):
    return LocalDriver(tmp_path, monkeypatch)


@pytest.fixture
def service(uipath):
    """Return the driver of the service that `fbr` targets. Modules override this to test another one."""
    return uipath


@pytest.fixture
def server(service):
    return service.server


@pytest.fixture
def fbr(service, tmp_path):
    return Project.from_service(service, tmp_path / "project")


@pytest.fixture
def local_project(tmp_path):
    """Return a project that uses the local store with default settings."""
    return Project(tmp_path / "local_project", {"main": {"backend": "local"}})


# Real servers, shared by tests/contract and tests/conformance. `make test-contract` installs them.


@pytest.fixture(scope="session")
def mlflow_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("mlflow")


@pytest.fixture(scope="session")
def mlflow_url(mlflow_directory):
    """Start one server for all modules, because startup is slow. Each test creates its own experiment."""
    with run_mlflow_server(mlflow_directory) as url:
        yield url


@pytest.fixture
def mlflow_proxy(mlflow_url):
    with MLflowProxy(mlflow_url, FastClock()) as proxy:
        yield proxy


@pytest.fixture
def mlflow_service(mlflow_proxy, mlflow_url):
    from tests.helpers.mlflow_drivers import MLflowSdkDriver  # only the contract environment has `mlflow`

    return MLflowSdkDriver(mlflow_proxy, mlflow_url)


@pytest.fixture(scope="session")
def phoenix_url(tmp_path_factory):
    """Start one server without authentication for all modules. Each test creates its own project."""
    with run_phoenix_server(tmp_path_factory.mktemp("phoenix")) as url:
        yield url


@pytest.fixture
def phoenix(phoenix_url):
    with PhoenixProxy(phoenix_url, FastClock()) as proxy, PhoenixDriver(proxy, phoenix_url) as service:
        yield service


@pytest.fixture(scope="session")
def phoenix_users(tmp_path_factory):
    """Start a server with authentication. Its tests share an xdist group, so that it starts once."""
    secret = generate_secret()
    with run_phoenix_server(tmp_path_factory.mktemp("phoenix"), admin_secret=secret) as url:
        admin = PhoenixClient(url, secret)
        yield SimpleNamespace(
            url=url,
            admin=admin,
            system_key=admin.create_system_key(),
            ana=admin.create_user("ana"),
            ben=admin.create_user("ben"),
        )


@pytest.fixture
def phoenix_with_login(phoenix_users):
    """Yield a driver where fbr uses a system key, and a member writes the unmanaged records."""
    url, key = phoenix_users.url, phoenix_users.system_key
    with (
        PhoenixProxy(url, FastClock()) as proxy,
        PhoenixDriver(proxy, url, key=key, other_client=phoenix_users.ana) as service,
    ):
        yield service
