"""Opens the HTML report in a browser."""

from contextlib import contextmanager

from tests.helpers.service_drivers import make_trace_id

NARROW_VIEWPORT = {"width": 390, "height": 800}


@contextmanager
def open_report_page(browser, fbr, *, default_fragment=""):
    """Yield a function that generates and opens the report. Fail on any page error, dialog or request."""
    unexpected_events = []
    page = browser.new_page()
    for event in ("pageerror", "dialog", "console"):
        page.on(event, unexpected_events.append)
    page.on("request", lambda request: ".html" in request.url or unexpected_events.append(request))

    def generate_and_open(*options, url_fragment=default_fragment, project=fbr):
        project("report", "-o", "report.html", *options)
        page.goto("about:blank")
        page.goto((project.root / "report.html").as_uri() + url_fragment)
        return page

    yield generate_and_open
    page.close()
    assert unexpected_events == []


def add_end_user_records(server, comment="", *, category=None, count=1, **fields):
    """Add `count` unmanaged records, each on a separate trace."""
    if category and category not in server.categories:
        server.add_category(category)
    categories = [server.categories[category]] if category else []
    for _ in range(count):
        server.add_row(
            make_trace_id(1000 + len(server.rows)), comment=comment, feedbackCategories=categories, **fields
        )


def get_displayed_comments(page):
    return page.locator(".record .comment .clamped").all_text_contents()


def find_overflowing_elements(page, selector):
    """Return the text of the `selector` elements that are clipped or extend beyond the viewport."""
    return page.eval_on_selector_all(
        selector,
        """nodes => nodes
            .filter(node => node.scrollWidth > node.clientWidth + 1
                || node.getBoundingClientRect().right > innerWidth)
            .map(node => node.textContent)""",
    )
