"""Keep the feedback on LLM traces in git. Start with `open_project`; docs/python.md describes the API.

Each name is imported on first use, because `fbr --help` imports this package too.
"""

lazy from reconciler.analytics.grouping import Grouping
lazy from reconciler.analytics.selection import ItemSelectorOptions
lazy from reconciler.api.checkout import Checkout
lazy from reconciler.api.entry_arguments import parse_entry_arguments
lazy from reconciler.api.initialization import init_project
lazy from reconciler.api.plans import PreparedApply
lazy from reconciler.api.project import Project, open_project
lazy from reconciler.api.queues import CreatedQueue
lazy from reconciler.authoring.add import EntryFields, InvalidEntries
lazy from reconciler.authoring.review.disputes import Dispute
lazy from reconciler.authoring.review.merging import Review
lazy from reconciler.authoring.review.session import ReviewSession
lazy from reconciler.authoring.review.writer import MissingFieldError
lazy from reconciler.authoring.revision.results import (
    EntrySelectionError,
    RemovalRefusedError,
    RenameResult,
    RevisionResult,
)
lazy from reconciler.authoring.spreadsheets.conflicts import SheetConflictError
lazy from reconciler.authoring.spreadsheets.rows import SheetResult
lazy from reconciler.backends.spec import DEFAULT_BACKEND, get_backend_specs, get_known_statuses
lazy from reconciler.engine.results import Outcome, Result, Status
lazy from reconciler.model.addresses import Address, Identity, Item
lazy from reconciler.model.content import (
    NEGATIVE,
    POSITIVE,
    Content,
    Value,
    are_values_equal,
    compute_digest,
    format_value,
)
lazy from reconciler.model.conversations import Conversation, Document, Role, ToolCall, Turn
lazy from reconciler.model.entries import Entry, SourceLocation
lazy from reconciler.model.errors import (
    ExitCode,
    FbrError,
    IndeterminateWriteError,
    InvalidFiles,
    Problem,
    ProjectNotFoundError,
    QueryError,
    Refused,
    ServiceError,
    UsageError,
    check_mutually_exclusive,
)
lazy from reconciler.model.outcomes import ItemOutcome, compute_outcomes
lazy from reconciler.model.queue_status import QueueStatus, ReviewerProgress
lazy from reconciler.model.records import Record
lazy from reconciler.model.results import ResultList
lazy from reconciler.model.rubric import Criterion, Rubric
lazy from reconciler.plan.changes import FINGERPRINT_LENGTH, Action, Change
lazy from reconciler.plan.plans import Notice, NoticeKind, Plan
lazy from reconciler.query.listed_traces import ListedTrace
lazy from reconciler.query.record_filters import FilterOptions
lazy from reconciler.query.run_selector import DEFAULT_LIMIT, RunSelectorOptions
lazy from reconciler.query.sync_status import ListedRecord, Standing
lazy from reconciler.runtime.clock import Clock
lazy from reconciler.runtime.context import DEFAULT_CONCURRENCY, Runtime
lazy from reconciler.runtime.progress import Progress
lazy from reconciler.runtime.threads import map_concurrently
lazy from reconciler.transport.auth import Credential
lazy from reconciler.transport.client import HttpClient, parse_base_url, validate_response_shape
lazy from reconciler.workspace.atomic_write import remove_temp_files
lazy from reconciler.workspace.output.output_file import is_redirected_stdout
lazy from reconciler.workspace.paths import STATE_DIRECTORY
lazy from reconciler.workspace.transaction import is_changing_files

__version__ = "0.3.0"
__all__ = [
    "DEFAULT_BACKEND",
    "DEFAULT_CONCURRENCY",
    "DEFAULT_LIMIT",
    "FINGERPRINT_LENGTH",
    "NEGATIVE",
    "POSITIVE",
    "STATE_DIRECTORY",
    "Action",
    "Address",
    "Change",
    "Checkout",
    "Clock",
    "Content",
    "Conversation",
    "CreatedQueue",
    "Credential",
    "Criterion",
    "Dispute",
    "Document",
    "Entry",
    "EntryFields",
    "EntrySelectionError",
    "ExitCode",
    "FbrError",
    "FilterOptions",
    "Grouping",
    "HttpClient",
    "Identity",
    "IndeterminateWriteError",
    "InvalidEntries",
    "InvalidFiles",
    "Item",
    "ItemOutcome",
    "ItemSelectorOptions",
    "ListedRecord",
    "ListedTrace",
    "MissingFieldError",
    "Notice",
    "NoticeKind",
    "Outcome",
    "Plan",
    "PreparedApply",
    "Problem",
    "Progress",
    "Project",
    "ProjectNotFoundError",
    "QueryError",
    "QueueStatus",
    "Record",
    "Refused",
    "RemovalRefusedError",
    "RenameResult",
    "Result",
    "ResultList",
    "Review",
    "ReviewSession",
    "ReviewerProgress",
    "RevisionResult",
    "Role",
    "Rubric",
    "RunSelectorOptions",
    "Runtime",
    "ServiceError",
    "SheetConflictError",
    "SheetResult",
    "SourceLocation",
    "Standing",
    "Status",
    "ToolCall",
    "Turn",
    "UsageError",
    "Value",
    "are_values_equal",
    "check_mutually_exclusive",
    "compute_digest",
    "compute_outcomes",
    "format_value",
    "get_backend_specs",
    "get_known_statuses",
    "init_project",
    "is_changing_files",
    "is_redirected_stdout",
    "map_concurrently",
    "open_project",
    "parse_base_url",
    "parse_entry_arguments",
    "remove_temp_files",
    "validate_response_shape",
]
