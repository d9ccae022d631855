"""The key map of `fbr review`. Both the bindings and the help are generated from it."""

from collections.abc import Mapping
from string import digits
from typing import NamedTuple


class KeyGroup(NamedTuple):
    """One line of the help, with the action of each key that the line describes."""

    label: str
    description: str
    actions: Mapping[str, str]


KEY_GROUPS = [
    KeyGroup(
        "y  n",
        "thumbs up or down: save, and go on",
        {"y": "set_sentiment('positive')", "n": "set_sentiment('negative')"},
    ),
    KeyGroup("Enter", "save with no new thumb, and go on", {"enter": "save_review"}),
    KeyGroup("d", "type a note, save it as a draft with no verdict, and go on", {"d": "write_draft"}),
    KeyGroup(
        "0-9",
        "choose a category, a value or a reviewer's verdict; again to clear it",
        {digit: f"enter_digit('{digit}')" for digit in digits},
    ),
    KeyGroup(
        "Tab",
        "go to the next section; Shift+Tab to the previous one",
        {"tab": "switch_section(1)", "shift+tab": "switch_section(-1)"},
    ),
    KeyGroup(
        "v  x",
        "type a criterion's value, or mark it as not applicable",
        {"v": "enter_value", "x": "cycle_not_applicable"},
    ),
    KeyGroup("a", "create a category, and choose it", {"a": "create_category"}),
    KeyGroup(
        "c  e  m",
        "type a comment, the expected answer, or metadata",
        {"c": "edit_field('comment')", "e": "edit_field('expected')", "m": "edit_field('metadata')"},
    ),
    KeyGroup("p", "choose the span that the verdict is about", {"p": "select_span"}),
    KeyGroup("s  b", "skip this trace, or go back one", {"s": "move_index(1)", "b": "move_index(-1)"}),
    KeyGroup("u", "undo the last save", {"u": "undo_save"}),
    KeyGroup(
        "↑  ↓",
        "scroll; also j, k, Page Up, Page Down, Home and End",
        {"up,k": "scroll_conversation('up')", "down,j": "scroll_conversation('down')"}
        | {"pageup": "scroll_conversation('page_up')", "pagedown": "scroll_conversation('page_down')"}
        | {"home": "scroll_conversation('home')", "end": "scroll_conversation('end')"},
    ),
    KeyGroup("←  →", "mark another folded part", {"left": "move_cursor(-1)", "right": "move_cursor(1)"}),
    KeyGroup("Space", "open or close the marked part; a click does too", {"space": "toggle_node"}),
    KeyGroup("t", "open or close all tool calls", {"t": "toggle_tool_calls"}),
    KeyGroup("h", "hide or show others' verdicts", {"h": "toggle_feedback"}),
    KeyGroup("o", "open the trace in the service", {"o": "open_trace"}),
    KeyGroup("r", "try again to read the trace", {"r": "move_index(0)"}),
    KeyGroup("?", "this help; Esc closes it", {"question_mark": "show_help"}),
    KeyGroup("q", "quit", {"q,ctrl+c,ctrl+q": "request_quit"}),
]
KEY_HINT = "y/n thumb  0-9 choose  Tab next  c comment  d draft  Enter save  ? help"
DISPUTE_KEY_HINT = "1-9 take a verdict  Enter save  Tab next  c comment  s skip  u undo  ? help"
ACTIONS_REQUIRING_TRACE = frozenset(
    (
        *(
            "set_sentiment",
            "save_review",
            "write_draft",
            "enter_digit",
            "enter_value",
            "cycle_not_applicable",
        ),
        *("create_category", "edit_field", "select_span", "switch_section", "open_trace"),
    )
)
