"""A real Phoenix server on loopback, and a reverse proxy for it that logs requests and injects faults."""

import os
import re
import secrets
from contextlib import contextmanager
from pathlib import Path

import httpx

from tests.fakes.server import FakeResponse, FakeServer
from tests.fakes.server_process import find_free_port, run_server_process
from tests.helpers.cli_runner import REPOSITORY_ROOT

# TEST_PHOENIX=phoenix-23 runs all tests against that environment.
PHOENIX_PYTHON = REPOSITORY_ROOT / ".tools" / os.environ.get("TEST_PHOENIX", "phoenix") / "bin/python"
REUSES_IDS = PHOENIX_PYTHON.parents[1].name == "phoenix"  # 23.5 does not
VERSION_HEADER = "x-phoenix-server-version"
NO_TELEMETRY = {
    "DO_NOT_TRACK": "true",
    "PHOENIX_TELEMETRY_ENABLED": "false",
    "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
    "PHOENIX_DISABLE_AGENT_ASSISTANT": "true",
    "PHOENIX_DISABLE_MODEL_COST_AUTO_UPDATE": "true",
    "PHOENIX_ENABLE_MCP_SERVER": "false",
    "PHOENIX_ALLOWED_SANDBOX_PROVIDERS": "NONE",
}


@contextmanager
def run_phoenix_server(directory, *, admin_secret=None, python=PHOENIX_PYTHON):
    """Yield the URL of a server on SQLite. `admin_secret` enables authentication."""
    port = find_free_port()
    url = f"http://127.0.0.1:{port}"
    env = {"PATH": os.environ["PATH"], "HOME": str(directory), **NO_TELEMETRY}
    env |= {"PHOENIX_HOST": "127.0.0.1", "PHOENIX_PORT": str(port), "PHOENIX_WORKING_DIR": str(directory)}
    if admin_secret:
        env |= {"PHOENIX_ENABLE_AUTH": "true", "PHOENIX_ADMIN_SECRET": admin_secret}
        env["PHOENIX_SECRET"] = generate_secret()
        env["PHOENIX_DISABLE_RATE_LIMIT"] = "true"  # the default allows about 12 logins a minute
    # Without -P, `import phoenix` would import this module instead of the package.
    command = [python, "-P", Path(__file__).with_name("phoenix_launcher.py"), "serve"]
    with run_server_process(
        command, env=env, log_path=directory / "phoenix.log", health_url=f"{url}/healthz"
    ):
        yield url


def generate_secret():
    """Return a random secret with a letter and a digit, as Phoenix requires."""
    return f"a1{secrets.token_hex()}"


class PhoenixProxy(FakeServer):
    """Appends the mutation type to GraphQL's one URL, as in `/graphql?delete`, so patterns can match it."""

    CREATE = UPDATE = r"POST /v1/\w+_annotations"
    MOVE, DELETE = r"POST /graphql\?(patch|update)", r"POST /graphql\?delete"
    READ = r"GET .*_annotations\?\w+_ids="
    WRITES = f"{CREATE}|{MOVE}|{DELETE}|DELETE "

    def __init__(self, upstream_url, clock=None):
        super().__init__(clock)
        self._upstream = httpx.Client(base_url=upstream_url, trust_env=False, timeout=60)

    def __exit__(self, *exception_info):
        super().__exit__(*exception_info)
        self._upstream.close()

    def handle_request(self, request):
        query = request.json["query"] if request.path == "/graphql" else ""
        if mutation := re.search(r"{\s+(patch|update|delete)", query):
            request.target += f"?{mutation[1]}"
        return super().handle_request(request)

    def dispatch_request(self, request):
        headers = {name: request.headers[name] for name in request.headers.keys() & {"authorization"}}
        headers |= {"Content-Type": "application/json", "Connection": "close"}
        response = self._upstream.request(
            request.method, request.target, content=request.body, headers=headers
        )
        headers = {name: response.headers.get(name, "") for name in ("Content-Type", VERSION_HEADER)}
        return FakeResponse(response.status_code, response.content, headers)


class OldPhoenixProxy(PhoenixProxy):
    """Behaves as a server before 20.12, which ignores `filter` and whose `cursor` skips traces."""

    version = "20.3.0"

    def dispatch_request(self, request):
        if request.path.endswith("/traces"):
            if "cursor" in request.query:
                return FakeResponse(200, b'{"data": [], "next_cursor": null}')
            request.target = str(httpx.URL(request.target).copy_remove_param("filter"))
        response = super().dispatch_request(request)
        response.headers[VERSION_HEADER] = self.version
        return response
