"""Resolves an entry's address to a span of a trace."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from reconciler.model.addresses import AGENT_SPAN, Address
from reconciler.model.agents import NO_AGENT, Agent
from reconciler.model.errors import ServiceError
from reconciler.model.records import Record
from reconciler.model.traces import Span, Trace


@dataclass(frozen=True, kw_only=True)
class TraceLookups:
    """The results of job and trace lookups."""

    jobs: Mapping[str, str | ServiceError | None]  # each job's trace, if it has one
    traces: Mapping[str, Trace]
    scope_noun: str  # the service's term for the scope of the job lookups
    sessions: Mapping[str, Trace] = field(default_factory=dict)  # for whole-session addresses; without spans

    def find_trace(self, address: Address) -> Trace | None:
        """Return the trace or session of `address`, or None if it was not looked up."""
        parent_id = self.jobs.get(address.job) if address.job else address.parent_id
        parents = self.sessions if address.is_whole_session else self.traces
        return parents.get(parent_id) if isinstance(parent_id, str) else None


@dataclass(frozen=True, kw_only=True)
class ResolvedLocation:
    """The resolved address of an entry's record, with any lookup errors."""

    address: Address
    is_root: bool = False
    root: Address | None = None  # the root span, if known, when `address` is trace-level
    agent: Agent = NO_AGENT
    missing_reason: str | None = None  # describes the trace, span or job that was not found
    is_trace_missing: bool = False  # the trace, session or job itself was not found
    error_message: str | None = None  # prevents a create regardless of `missing_traces`
    notice: str | None = None

    @property
    def has_ids(self) -> bool:
        """Return whether `address` has the IDs that a write request needs."""
        return self.address.job is None and self.address.span != AGENT_SPAN

    @property
    def addresses(self) -> list[Address]:
        """Return the equivalent addresses of this span. A root span needs no span ID."""
        if self.root:
            return [self.address, self.root]
        return [self.address, Address(trace=self.address.trace)] if self.is_root else [self.address]

    def has_record(self, record: Record) -> bool:
        """Return whether `record` is known to be at this location."""
        return record.address in self.addresses


def resolve_address(address: Address, lookups: TraceLookups | None) -> ResolvedLocation:
    """Resolve `address`. If `lookups` is None, the store has no traces and `address` is used as is."""
    if lookups is None:
        return ResolvedLocation(address=address)
    job = address.job
    if job:
        trace_id = lookups.jobs[job]
        if isinstance(trace_id, ServiceError):
            return ResolvedLocation(address=address, error_message=f"its job cannot be looked up: {trace_id}")
        if trace_id is None:
            missing_reason = f"its job is not found in this {lookups.scope_noun}, or has no trace"
            return ResolvedLocation(address=address, missing_reason=missing_reason, is_trace_missing=True)
        address = replace(address, job=None, trace=trace_id)

    trace = lookups.find_trace(address)
    assert trace
    if not trace.lists_spans:
        return ResolvedLocation(address=address)
    if trace.has_summary and address.child_id is None:
        return _resolve_trace_level(address, trace)
    parent_noun, child_noun = ("session", "event") if address.session else ("trace", "span")
    if trace.forbidden and address.span != AGENT_SPAN:
        return ResolvedLocation(address=address, notice=f"its {parent_noun} was not checked: {trace.error}")
    if trace.error:
        return ResolvedLocation(
            address=address, error_message=f"its {parent_noun} cannot be read: {trace.error}"
        )
    if not trace.exists:
        return ResolvedLocation(
            address=address, missing_reason=f"its {parent_noun} is not found", is_trace_missing=True
        )
    if address.span == AGENT_SPAN:
        return _resolve_agent_span(address, trace, job)
    if address.child_id is None:
        return _resolve_root_span(address, trace)
    span = trace.find_span(address.child_id)
    if span is None:
        return ResolvedLocation(address=address, missing_reason=f"its {parent_noun} has no such {child_noun}")
    if span.id != address.child_id:
        notice = f"the service links feedback to this {child_noun} only by its id {span.id}"
        return ResolvedLocation(address=address, notice=notice)
    return _resolve_span(address.with_span(span.long_id) if span.long_id else address, trace, span)


def _resolve_span(address: Address, trace: Trace, span: Span) -> ResolvedLocation:
    agent_span = trace.find_agent_span(span)
    return ResolvedLocation(
        address=address, is_root=span.is_root, agent=agent_span.agent if agent_span else NO_AGENT
    )


def _resolve_agent_span(address: Address, trace: Trace, job: str | None) -> ResolvedLocation:
    if not trace.complete:
        reason = "lacks too many spans" if trace.has_summary else "is too long"
        error_message = f"its trace {reason} to search for the agent: specify the span's id"
        return ResolvedLocation(address=address, error_message=error_message)
    agents = trace.agent_spans
    if job and any(span.job for span in agents):  # a child job shares its parent's trace
        agents = [span for span in agents if span.job == job]
    if len(agents) != 1:
        return ResolvedLocation(address=address, error_message=_format_span_count_error("agent", agents))
    (agent,) = agents
    return _resolve_span(address.with_span(agent.full_id), trace, agent)


def _resolve_trace_level(address: Address, trace: Trace) -> ResolvedLocation:
    """Return `address` unchanged, so that the plan digest does not depend on whether spans were read."""
    root = address.with_span(trace.root_spans[0].full_id) if len(trace.root_spans) == 1 else None
    return ResolvedLocation(address=address, root=root)


def _resolve_root_span(address: Address, trace: Trace) -> ResolvedLocation:
    if not trace.root_spans:  # the root is not fetched or has not ended; the service resolves it
        return ResolvedLocation(address=address)
    if len(trace.root_spans) > 1:
        return ResolvedLocation(
            address=address, error_message=_format_span_count_error("root", trace.root_spans)
        )
    (root,) = trace.root_spans
    location = _resolve_span(address.with_span(root.full_id), trace, root)
    if trace.agent_spans and not root.is_agent:
        return replace(
            location, notice="the trace's root is not the agent's span: did you mean `span: agent`?"
        )
    return location


def _format_span_count_error(span_kind: str, spans: Sequence[Span]) -> str:
    if not spans:
        return f"its trace has no {span_kind} span: specify a span's id (`fbr spans` lists them)"
    ids = ", ".join(sorted(span.id for span in spans)[:10])
    return f"its trace has {len(spans)} {span_kind} spans: specify the id of one ({ids})"
