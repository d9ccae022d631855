"""The HTML report's records, search and dialog, in a browser."""

import pytest
from playwright.sync_api import expect

from tests.helpers.browser import open_browser_page
from tests.helpers.cli_runner import Project
from tests.helpers.ratings import make_entry, make_rating, write_traces_file
from tests.helpers.report_browser import (
    NARROW_VIEWPORT,
    add_end_user_records,
    find_overflowing_elements,
    get_displayed_comments,
    open_report_page,
)
from tests.helpers.service_drivers import make_trace_id

INJECTION_TEXT = "</script><img src=x onerror=alert(1)> {{7*7}} <!--"


@pytest.fixture(scope="module")
def browser():
    with open_browser_page() as page:
        yield page.context.browser


@pytest.fixture
def open_report(fbr, browser):
    with open_report_page(browser, fbr, default_fragment="#view=records") as generate_and_open:
        yield generate_and_open


def test_user_text_is_escaped_and_end_user_ids_are_omitted(fbr, service, open_report):
    fbr.update_config(owner="<i>qa</i>")
    injected_fields = dict.fromkeys(
        ("comment", "categories", "agent_version", "reviewer", "name"), INJECTION_TEXT
    )
    fbr.write_entries(
        service.make_address(1) | injected_fields | {"metadata": {INJECTION_TEXT: INJECTION_TEXT}},
        service.make_address(1) | {"name": INJECTION_TEXT, "reviewer": "qa-2", "sentiment": "positive"},
    )
    fbr.apply_and_verify()
    service.add_unmanaged_record(1, "From a user")
    page = open_report()
    page.fill("#search", "ONERROR a.yaml:2")
    page.click(".record")
    assert page.inner_text("dialog").count(INJECTION_TEXT) == 9
    assert INJECTION_TEXT in page.text_content("#statistics-view")
    assert INJECTION_TEXT in page.text_content("#agreement-view")
    assert page.locator("img, i").count() == 0
    assert "example.com" not in page.content()
    assert (
        open_report("--category", INJECTION_TEXT, url_fragment=f"#name={INJECTION_TEXT}")
        .locator("img, i")
        .count()
        == 0
    )


def test_drifted_record_shows_its_diff_and_reason(fbr, service, open_report):
    entries = [service.make_address(number) | {"comment": f"Old {number}"} for number in range(3)]
    fbr.write_entries(*entries)
    fbr.apply_and_verify()
    service.edit_comment(
        next(id for id, record in service.get_records().items() if record.address_index == 0), "Theirs"
    )
    fbr.write_entries(entries[0], entries[1] | {"comment": "New"})
    page = open_report()
    for reason, expected_texts in {
        "edited in the service": ("fbr pull", "- comment: Theirs", "+ comment: Old 0"),
        "entry changed": ("fbr apply updates", "- comment: Old 1", "+ comment: New"),
        "no entry": ("fbr apply --yes deletes it",),
    }.items():
        page.press(f".record:has-text('{reason}') .record-link", "Enter")
        assert [
            text for text in (reason, *expected_texts) if text not in page.inner_text("dialog .drift")
        ] == []
        page.keyboard.press("Escape")
        expect(page.locator("dialog")).to_be_hidden()


def test_narrow_viewport_has_no_overflow_and_keeps_the_close_button_visible(server, open_report):
    add_end_user_records(
        server, "A long line of a long comment.\n" * 80, category="Agent Plan Execution", agentVersion="1.0"
    )
    add_end_user_records(server, "x" * 200)
    page = open_report()
    page.set_viewport_size(NARROW_VIEWPORT)
    assert find_overflowing_elements(page, "html, #records td, #filters > *, #standings *") == []
    assert page.locator(".record .created").first.bounding_box()["height"] < 30
    page.click(".record:has-text('A long line')")
    page.locator("dialog dd").last.scroll_into_view_if_needed()
    expect(page.locator("#close")).to_be_in_viewport(ratio=1)
    page.click("#close")
    page.click("#views >> text=Statistics")
    assert find_overflowing_elements(page, "html") == []


def test_page_lists_the_filters_used_to_generate_it(server, open_report):
    add_end_user_records(server)
    assert open_report().locator("#made-with").count() == 0
    page = open_report("--negative")
    assert page.inner_text("#made-with") == "This report was made with filters: only negative."
    assert "(filtered)" in page.title()


def test_filter_state_is_restored_by_back_navigation_and_from_the_url(fbr, server, open_report):
    add_end_user_records(server, "Bad total")
    add_end_user_records(server, "Bad tone")
    add_end_user_records(server, "Good total", isPositive=True)
    page = open_report()
    page.select_option("#sentiment", "negative")
    page.type("#search", "total")
    shared_url = page.url
    assert shared_url.endswith("#view=records&sentiment=negative&search=total")

    def get_view_state():
        return page.input_value("#sentiment"), page.input_value("#search"), get_displayed_comments(page)

    page.goto(fbr.write_file("elsewhere.html", "<p>Elsewhere").as_uri())
    page.go_back()
    assert get_view_state() == ("negative", "total", ["Bad total"])
    page.go_back()
    expect(page.locator(".record")).to_have_count(2)
    assert get_view_state() == ("negative", "", ["Bad tone", "Bad total"])
    page.goto("about:blank")
    page.goto(shared_url)
    assert get_view_state() == ("negative", "total", ["Bad total"])


def test_large_integer_keeps_every_digit(fbr, service, open_report):
    fbr.write_entries(
        service.make_address(1) | {"metadata": {"order_id": 1799082286935429985}}, service.make_address(2)
    )
    fbr.apply_and_verify()
    page = open_report()
    page.fill("#search", "1799082286935429985")
    page.locator(".record").click()
    assert "order_id: 1799082286935429985" in page.inner_text("dialog")


def test_right_to_left_comment_has_its_own_text_direction(fbr, service, open_report):
    first, last = "الإجابة", "خاطئة"
    text = f"{first} API {last}"
    fbr.write_entries(service.make_address(1) | {"comment": text, "metadata": {"note": text}})
    fbr.apply_and_verify()
    fbr.write_entries(service.make_address(1) | {"metadata": {"note": text}})
    page = open_report()
    page.click(".record")
    starts_on_the_right = page.evaluate(
        """([text, first, last]) => {
            const left = (node, word) => {
                const range = new Range();
                range.setStart(node, node.data.indexOf(word));
                range.setEnd(node, node.data.indexOf(word) + word.length);
                return range.getBoundingClientRect().left;
            };
            return [...document.querySelectorAll(":is(#rows, dialog) *")]
                .flatMap(node => [...node.childNodes])
                .filter(node => node.data?.includes(text))
                .map(node => left(node, first) > left(node, last));
        }""",
        [text, first, last],
    )
    assert starts_on_the_right == [True] * 4  # the row, the diff, the comment and the metadata


def test_empty_report_and_empty_filter_result_show_a_message(server, open_report):
    page = open_report()
    assert "There is no feedback yet" in page.inner_text("body")
    assert page.locator("#views, .charts").count() == 0
    add_end_user_records(server, "Wrong")
    assert "No feedback matches these filters" in open_report("--positive").inner_text("body")

    page = open_report(url_fragment="#category=Gone&sort=constructor")
    assert page.inner_text("#category option:checked") == "Gone"
    assert (page.is_visible("#no-match"), page.is_visible("#records")) == (True, False)
    page.click("text=Clear the filters")
    assert (get_displayed_comments(page), page.is_visible("#no-match"), page.is_visible("#clear")) == (
        ["Wrong"],
        False,
        False,
    )


def test_search_matches_displayed_text_and_ranks_exact_matches_first(fbr, service, server, open_report):
    fbr.write_entries(service.make_address(1) | {"comment": "Ours", "metadata": {"path": r"C:\logs"}})
    fbr.apply_and_verify()
    add_end_user_records(server, "One line is wrong")
    add_end_user_records(server, "Offline")
    page = open_report()
    for query, expected in {
        "managed": ["Ours", "Offline", "One line is wrong"],
        "line": ["One line is wrong", "Offline"],
        r"C:\logs": ["Ours"],
        "wrong ONE": ["One line is wrong"],
        '"': [],
    }.items():
        page.fill("#search", query)
        assert get_displayed_comments(page) == expected


def test_ten_thousand_records_can_be_paged_sorted_and_filtered(server, open_report):
    for number in range(10_000):
        month, day = number % 12 + 1, 5 if number else 4
        add_end_user_records(server, f"note-{number}.", createdAt=f"2026-{month:02}-{day:02}T23:59:00Z")
    page = open_report()
    assert (page.inner_text("#matches"), len(get_displayed_comments(page))) == ("10,000 records", 200)
    page.press("#more", "Enter")
    assert len(get_displayed_comments(page)) == 400
    expect(page.locator(".record-link").nth(200)).to_be_focused()

    page.select_option("#sort", "oldest")
    assert get_displayed_comments(page)[0] == "note-0."
    page.fill("#from", "2026-01-05")
    page.fill("#to", "2026-02-05")
    assert page.inner_text("#matches").startswith("1,667 of 10,000")
    page.click("#clear")
    page.fill("#search", "note-9876.")
    assert (get_displayed_comments(page), page.is_hidden("#more")) == (["note-9876."], True)


def test_search_marks_each_match_and_quotes_make_it_exact(local_project, open_report):
    local_project.write_entries(
        make_entry(1, comment="Hidden field", metadata={"ticket": "QA-1012"}),
        make_entry(2, comment="Filler. " * 100 + "See qa-10123 for more."),
    )
    page = open_report(project=local_project)
    page.fill("#search", "QA-1012")
    assert page.locator(".record mark").all_inner_texts() == ["QA-1012", "qa-1012"]
    assert page.inner_text(".record .excerpt") == "Metadata: ticket: QA-1012"
    assert get_displayed_comments(page)[1].startswith("…")
    for query in ('"QA-1012"', "“qa-1012”", '"hidden  field"'):
        page.fill("#search", query)
        assert page.locator(".record").count() == 1
    page.click(".record .by")
    assert page.locator("dialog mark").all_inner_texts() == ["Hidden field"]
    page.click("#close")
    expect(page.locator("dialog")).to_be_hidden()
    page.fill("#search", '"field hidden"')
    assert page.locator(".record").count() == 0


def test_search_folds_widths_and_marks_the_original_characters(local_project, open_report):
    local_project.write_entries(make_entry(1, comment="ﬁ 😀 İ 新しいﾊﾟｽﾜｰﾄﾞを ＡＢＣ cafe\u0301 ΟΔΟΣ"))
    page = open_report(project=local_project)
    for query, expected in {
        "パスワード": "ﾊﾟｽﾜｰﾄﾞ",
        '"パスワード"': "ﾊﾟｽﾜｰﾄﾞ",
        "ａbc": "ＡＢＣ",
        "οδος": "ΟΔΟΣ",
    }.items():
        page.fill("#search", query)
        assert page.locator(".comment mark").all_inner_texts() == [expected]


def test_a_record_has_its_own_link_and_back_closes_only_the_dialog(server, open_report):
    for comment in ("Bad total", "Bad tone", "Good"):
        add_end_user_records(server, comment)
    page = open_report()
    page.set_viewport_size(NARROW_VIEWPORT)
    page.fill("#search", "bad")
    page.click("text=Bad tone")
    page.click("#next")
    record_url = page.url
    page.go_back()
    expect(page.locator("dialog")).to_be_hidden()
    assert (page.input_value("#search"), get_displayed_comments(page)) == ("bad", ["Bad tone", "Bad total"])

    page.click("text=Bad tone")
    page.eval_on_selector("#close", "button => { button.click(); button.click(); }")
    expect(page.locator("dialog")).to_be_hidden()
    expect(page.locator("#search")).to_have_value("bad")

    page.goto("about:blank")
    page.goto(record_url)
    assert "Bad total" in page.inner_text("dialog")
    page.click("#close")
    assert (page.is_visible("dialog"), page.url.endswith("search=bad")) == (False, True)
    page.goto(page.url + "&record=main/gone")
    expect(page.locator("#details-title")).to_have_text("Record not found")


def test_page_down_scrolls_a_record_as_soon_as_it_opens(server, open_report):
    add_end_user_records(server, "A line.\n" * 200)
    page = open_report()
    page.click(".record .comment")
    page.keyboard.press("PageDown")
    expect(page.locator("#details-body")).not_to_have_js_property("scrollTop", 0)


def test_dragging_selects_a_comment_and_opens_no_dialog(server, open_report):
    add_end_user_records(server, "Copy this comment")
    page = open_report()
    box = page.locator(".comment div").bounding_box()
    page.mouse.move(box["x"] + 1, box["y"] + 8)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] - 5, box["y"] + 8)
    page.mouse.up()
    assert (page.evaluate("String(getSelection())"), page.is_visible("dialog")) == (
        "Copy this comment",
        False,
    )


def test_rows_and_scroll_position_survive_another_view_a_dialog_and_back(server, open_report):
    add_end_user_records(server, count=650)
    page = open_report()
    for _ in range(2):
        page.click("#more")
    row = page.locator(".record").nth(555)
    row.scroll_into_view_if_needed()
    position = page.evaluate("scrollY")

    def assert_position_is_restored():
        expect(page.locator(".record")).to_have_count(600)
        expect(row).to_be_in_viewport()
        assert page.evaluate("scrollY") == position

    page.dispatch_event("#views [value=agreement]", "click")
    page.dispatch_event("#views [value=records]", "click")
    assert_position_is_restored()
    row.click()
    page.go_back()
    assert_position_is_restored()
    page.evaluate("location.hash = 'sentiment=positive'")
    expect(page.locator("#no-match")).to_be_visible()
    page.go_back()
    assert_position_is_restored()


def test_long_values_are_truncated_with_an_ellipsis_in_the_row_only(local_project, open_report):
    text = "long text " * 400 + "end"
    local_project.write_entries(
        make_rating(1, text, "summary"),
        make_entry(2, None, expected=text),
        make_entry(3, comment=text, categories=[f"Category {number}" for number in range(40)]),
    )
    page = open_report(project=local_project)
    assert max(row.bounding_box()["height"] for row in page.locator(".record").all()) < 100
    assert [verdict[-1] for verdict in page.locator(".record-link").all_text_contents()] == ["…", "…", "e"]
    page.click(".record .by")
    assert text in page.inner_text("dialog")


def test_changed_word_is_marked_once(fbr, service, open_report):
    text = "The agent promises a refund that the policy does not allow."
    fbr.write_entries(service.make_address(1) | {"comment": text})
    fbr.apply_and_verify()
    service.edit_comment(*service.get_records(), text.replace("refund", "discount"))
    page = open_report()
    page.click(".record")
    assert page.locator(".drift :is(del, ins)").all_inner_texts() == ["discount", "refund"]
    assert page.inner_text(".drift").count("policy") == 1


def write_session_project(project):
    """Write sessions whose turn order is not the order of their records."""
    turns = [("trip-a", 2), ("trip-b", 5), ("trip-a", 3), ("trip-a", 1)]
    rows = [
        {
            "session": session,
            "time": f"2026-01-01T00:0{minute}:00Z",
            "input": f"Question {minute}",
            "output": INJECTION_TEXT,
        }
        for session, minute in turns
    ]
    write_traces_file(project, *rows)
    entries = [make_entry(number, comment=f"Turn {minute}") for number, (_, minute) in enumerate(turns)]
    entries.insert(0, {"session": "trip-a", "comment": "All turns"})
    project.write_entries(*entries[:-1])
    project.apply_and_verify()
    project.write_entries(*entries)


def test_a_session_is_listed_under_its_name_in_turn_order(local_project, open_report):
    write_session_project(local_project)
    expected = (["Session trip-a"], ["Turn 1", "Turn 2", "Turn 3", "All turns"])

    def get_listing():
        return page.locator(".session-heading").all_inner_texts(), get_displayed_comments(page)

    page = open_report(project=local_project)
    page.fill("#search", "trip-a")
    assert get_listing() == expected
    page.click("#clear")
    page.click(".record .session >> text=trip-a")
    expect(page.locator(".record")).to_have_count(4)
    assert get_listing() == expected
    open_report("--session", "trip-a", project=local_project, url_fragment="")
    assert get_listing() == expected


def test_long_session_ids_get_distinct_labels(google, tmp_path, open_report):
    project = Project.from_service(google, tmp_path / "google")
    sessions = [f"customer-support-{number}-web-session-0001" for number in range(2)]
    for session in sessions:
        google.server.add_session(session)
    project.write_entries(*({"session": session, "event": "answer"} for session in sessions))
    project.apply_and_verify()
    assert sorted(open_report(project=project).locator(".record .session").all_inner_texts()) == sessions


def test_context_shows_the_conversation_with_its_earlier_turns(local_project, open_report):
    write_session_project(local_project)
    page = open_report("--context", project=local_project)
    page.click("text=Turn 3")
    page.reload()  # the dialog opens before the browser has read the conversations
    assert page.locator(".turn:visible > div").all_inner_texts() == ["Question 3", INJECTION_TEXT]
    page.click("text=2 earlier turns")
    questions = ["Question 1", "Question 2", "Question 3"]
    assert page.locator(".turn.user:visible > div").all_inner_texts() == questions
    page.click("#close")
    page.click("text=All turns")
    assert page.locator(".turn.user:visible > div").all_inner_texts() == questions
    assert page.locator("img").count() == 0

    open_report(project=local_project).click("text=Turn 3")
    assert (page.locator("#conversation").count(), "Question" in page.content()) == (0, False)


def test_context_shows_tool_calls_documents_errors_and_an_expired_trace(local_project, open_report):
    call = {"id": "c", "function": {"name": "search", "arguments": "vegan"}}
    messages = [
        {"role": "user", "content": "Dinner?"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "x" * 5000},
    ]
    write_traces_file(
        local_project, {"messages": messages, "documents": [{"content": "Feta"}], "error": "Timeout"}
    )
    local_project.write_entries(make_entry(0, comment="Exists"), make_entry(1, comment="Gone"))
    page = open_report("--context", project=local_project)
    page.click("text=Exists")
    assert page.locator(".turn > div").all_text_contents() == [
        "Dinner?",
        "vegan",
        "x" * 3999 + "…",
        "Feta",
        "Timeout",
    ]
    page.click("#next")
    assert "no conversation" in page.inner_text("#conversation")


def test_an_unapplied_entry_is_labeled_and_lists_the_other_verdicts_on_its_run(local_project, open_report):
    local_project.write_entries(make_entry(1, reviewer="qa-1"), make_entry(1, "positive", reviewer="qa-2"))
    page = open_report(project=local_project, url_fragment="")
    page.click("#standings >> text=2 not applied")
    page.click(".record:has-text('qa-1') .by")
    assert "fbr apply creates one" in page.inner_text(".drift")
    assert page.inner_text("#related li") == "positive by qa-2 disputed"
    page.click("#related a")
    assert (page.inner_text("#details-title"), make_trace_id(1) in page.inner_text("dialog")) == (
        "positive",
        True,
    )
