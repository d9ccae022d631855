"""Builds the row of a whole session from the rows of its runs, which it keeps under `session_runs`."""

from collections.abc import Iterable

from reconciler.conversations.payloads import parse_chat_turns
from reconciler.conversations.sessions import join_conversations
from reconciler.conversations.transcript import merge_tool_results
from reconciler.export.reader import ExportRow, get_row_address
from reconciler.export.rows import build_empty_row
from reconciler.model.addresses import Address
from reconciler.model.conversations import Conversation, Role
from reconciler.model.runs import RunStatus
from reconciler.model.times import parse_time_sort_key


def build_session_row(
    target: str, address: Address, run_rows: Iterable[ExportRow], *, url: str | None
) -> ExportRow:
    """Join `run_rows`. `inputs` differs from that of every turn, so a data set keeps both records."""
    complete_rows = (build_empty_row(target, get_row_address(row)) | row for row in run_rows)
    rows = sorted(complete_rows, key=lambda row: parse_time_sort_key(row["time"]))
    empty_row = build_empty_row(target, address) | {"session_runs": rows}
    if not rows:
        return empty_row
    conversation, last_row = join_conversations(list(map(_parse_conversation, rows))), rows[-1]
    has_error = any(row["status"] == RunStatus.ERROR for row in rows)
    return empty_row | {
        "time": last_row["time"],
        "status": RunStatus.ERROR.value if has_error else last_row["status"],
        "agent_version": last_row["agent_version"],
        "url": url,
        "input": conversation.input,
        "output": conversation.output,
        "error": "\n".join(row["error"] for row in rows if row["error"]) or None,
        "tags": dict(sorted({key: value for row in rows for key, value in row["tags"].items()}.items())),
        "inputs": {"turns": [row["inputs"] for row in rows]},
        "outputs": {"turns": [row["outputs"] for row in rows]},
        "messages": conversation.messages,
        "documents": [document for row in rows for document in row["documents"] or ()],
    }


def _parse_conversation(row: ExportRow) -> Conversation:
    turns = merge_tool_results(parse_chat_turns(row["messages"], role=Role.USER))
    return Conversation(turns=turns, input=row["input"], output=row["output"])
