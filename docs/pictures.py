"""Generates the README's screenshots and the example comment from synthetic data: `make pictures`."""

import io
import re
import shutil
import tempfile
from pathlib import Path
from unittest import mock

from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

from tests.fakes.github import FakeGitHub
from tests.fakes.uipath import FakeUiPath
from tests.helpers.browser import open_browser_page
from tests.helpers.cli_runner import REPOSITORY_ROOT, Project
from tests.helpers.github_workflow import Repository
from tests.helpers.service_drivers import UiPathDriver
from tests.helpers.tui_driver import run_review

DOCS_DIRECTORY = REPOSITORY_ROOT / "docs"
REFUND_TRACE_ID = "c27a90e4d8b1463f8a5e1b7c3d92f604"
SECOND_OPINION = f"""feedback:
  - {{trace: {REFUND_TRACE_ID}, span: agent, reviewer: qa-2, sentiment: positive, comment: Friendly.}}
"""


def open_example_pull(repo, server):
    """Apply the quickstart's entries, then open a pull request with an update, a delete and a create."""
    text = (REPOSITORY_ROOT / "examples/quickstart/feedback/orders.yaml").read_text()
    text = text[text.index("feedback:") :].replace("00f067aa0ba902b7", "agent")
    for trace_id in re.findall("trace: (.*)", text):
        server.add_trace(trace_id)
    server.add_trace(
        REFUND_TRACE_ID, prompt="Can I return a jacket after 45 days?", output="Yes, at any time."
    )
    repo.fbr.update_target(folder="Shared/Support")
    repo.fbr.write_file("feedback/orders.yaml", text)
    repo.fbr("apply")
    repo.push_main()
    text = (
        text.partition("\n\n")[0]
        .replace("severity: 2", "severity: 1")
        .replace("shipping.", "shipping and tax.")
    )
    repo.fbr.write_file("feedback/orders.yaml", f"{text}\n")
    review_options = [
        "--comment",
        "Promised a refund after 45 days. The limit is 30.",
        "--category",
        "Output",
        "--reviewer",
        "qa-1",
    ]
    repo.fbr(
        "add",
        "--trace-id",
        REFUND_TRACE_ID,
        "--span-id",
        "agent",
        "--negative",
        *review_options,
        "--file",
        "feedback/refunds.yaml",
    )
    return repo.open_pull()


def create_demo_project(root):
    fbr = Project(root, {"demo": {"backend": "local"}})
    shutil.copytree(REPOSITORY_ROOT / "examples/demo", root, dirs_exist_ok=True)
    return fbr


def capture_review_screen(fbr):
    """Return the `review` screen for the demo as ANSI text, with a category and a comment entered."""
    screen = io.StringIO()

    @run_review(fbr, "--unreviewed", reviewer="qa-1", size=(100, 22))
    async def _(tui):
        await tui.wait_for_text("vegan")
        await tui.press_keys("2 c " + " ".join("Feta is not vegan.").replace("   ", " space ") + " enter")
        terminal = Console(file=screen, force_terminal=True, width=100)
        screen.write("\n".join(strip.render(terminal) for strip in tui.strips))

    return screen.getvalue()


def convert_ansi_to_html(ansi_text):
    terminal = Console(record=True, file=io.StringIO(), width=100)
    terminal.print(Text.from_ansi(ansi_text))
    template = '<body style="margin:0"><pre style="margin:0;padding:20px;font:14px/1.25 monospace;'
    template += 'color:{foreground};background:{background}">{code}</pre>'
    return terminal.export_html(theme=MONOKAI, code_format=template, inline_styles=True)


def main():
    with tempfile.TemporaryDirectory() as root, FakeUiPath() as server, FakeGitHub() as github:
        repo = Repository(Path(root), github, UiPathDriver(server))
        pull = open_example_pull(repo, server)
        repo.env["GITHUB_RUN_ID"] = ""  # omit the link, because the job does not exist
        repo.fbr.write_file("feedback/second-opinion.yaml", SECOND_OPINION)
        repo.push_pull_branch(pull)
        repo.run_pull_job(pull, context="true")
        (repo.fbr.root / "feedback/second-opinion.yaml").unlink()
        comment = re.sub(r"<!--.*?-->\n", "", repo.get_comments(pull)[0])
        page_path = DOCS_DIRECTORY / "github-action.md"
        before_marker, start_marker, after_marker = page_path.read_text().partition("<!-- example -->\n")
        block_quote = "".join(f"> {line}".rstrip() + "\n" for line in comment.splitlines())
        page_path.write_text(
            before_marker
            + start_marker
            + block_quote
            + after_marker[after_marker.index("<!-- end of example -->") :]
        )

        with mock.patch("reconciler.cli.console._is_color_terminal", return_value=True):
            ansi_text = repo.fbr("plan").stdout
        demo = create_demo_project(Path(root, "demo"))
        screens = {
            "plan": f"$ fbr plan\n{ansi_text.rstrip()}",
            "review": capture_review_screen(demo),
        }
        for reviewer in ("qa-1", "qa-2"):
            demo("add", "--from", f"labels/{reviewer}.csv", "--reviewer", reviewer)
        demo("apply")
        demo("report")
        with open_browser_page(viewport={"width": 885, "height": 800}) as browser:
            for name, screen in screens.items():
                browser.set_content(convert_ansi_to_html(screen))
                browser.locator("pre").screenshot(path=DOCS_DIRECTORY / f"images/{name}.png")
            browser.set_viewport_size({"width": 1200, "height": 1046})
            browser.goto((demo.root / "report.html").as_uri())
            browser.screenshot(path=DOCS_DIRECTORY / "images/report.png")


if __name__ == "__main__":
    main()
