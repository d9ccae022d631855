"""Reads complete lists with offset or token pagination, and detects when rows may be missing."""

import math
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import Any

from reconciler.model.errors import ServiceUnavailableError
from reconciler.runtime.threads import call_off_main_thread

Row = dict[str, Any]

_MAX_PASSES = 40
_INITIAL_PREFETCH_COUNT = 12  # The maximum number of pages in the first concurrent round.
_MAX_PREFETCH_COUNT = 32  # A prefetched page uses memory, and is wasted if it is past the end.
_MAX_SHORT_PAGES = 3  # After this many consecutive short pages, the list may grow as fast as it is read.


def paginate_by_token(
    fetch: Callable[[str], tuple[Iterable[Row], str]], id_key: str, on_row: Callable[[Row], None]
) -> bool:
    """Call `on_row` once for each row, and return True if the listing is known to be complete.

    A token may encode an offset, so only a listing of one page is known to be complete.
    """
    page_count = 0
    for rows in iterate_token_pages(fetch, id_key):
        page_count += 1
        for row in rows:
            on_row(row)
    return page_count == 1


def iterate_token_pages(
    fetch: Callable[[str], tuple[Iterable[Row], str]], id_key: str
) -> Iterator[list[Row]]:
    """Fetch the pages lazily, and yield each without the rows of earlier pages."""
    seen_ids: set[str] = set()
    seen_tokens: set[str] = set()
    token = ""
    while True:
        rows, token = fetch(token)
        yield _filter_new_rows(rows, seen_ids, id_key)
        if not token:
            return
        if token in seen_tokens:
            raise ServiceUnavailableError(
                f"pagination loop: page {len(seen_tokens) + 1} repeated the page token {token!r}"
            )
        seen_tokens.add(token)


def paginate_by_offset(
    fetch: Callable[[int], list[Row]],
    page_size: int,
    on_row: Callable[[Row], None],
    max_workers: int,
    *,
    expected_row_count: int = 0,
) -> bool:
    """Call `on_row` once for each row. Return False if the order or content changed during the listing.

    Each page is requested to overlap the previous page by one row. If every page does, no row was skipped.
    Otherwise the list is read again, until the pages are contiguous or the number of distinct rows reaches
    the length of the list. `page_size` is the number of rows that `fetch` requests.

    `expected_row_count` is an estimate. It only determines how many pages are requested concurrently.
    """
    emitted_ids: set[str] = set()

    def emit_row_once(row: Row) -> None:
        if row["id"] not in emitted_ids:
            emitted_ids.add(row["id"])
            on_row(row)

    def read_pass(*, seen_ids: set[str], on_row: Callable[[Row], None]) -> _PassResult:
        pages = _iterate_offset_pages(fetch, page_size, max_workers, expected_row_count=expected_row_count)
        return _read_pass(pages, page_size=page_size, seen_ids=seen_ids, on_row=on_row)

    first_pass = read_pass(seen_ids=emitted_ids, on_row=on_row)
    if first_pass.is_contiguous:
        return True
    min_row_count = first_pass.row_count  # The minimum ensures termination if the list keeps growing.
    for _ in range(_MAX_PASSES - 1):
        next_pass = read_pass(seen_ids=set(), on_row=emit_row_once)
        min_row_count = min(min_row_count, next_pass.row_count)
        if next_pass.is_contiguous or len(emitted_ids) >= min_row_count:
            return next_pass.is_contiguous
    raise ServiceUnavailableError(
        f"incomplete listing: {_MAX_PASSES} passes returned {len(emitted_ids)} of {min_row_count} rows"
    )


@dataclass(frozen=True, kw_only=True)
class _Page:
    offset: int
    rows: list[Row]
    overlap: int  # expected number of rows shared with the previous page


@dataclass(frozen=True, kw_only=True)
class _PassResult:
    """The result of one pass over the list."""

    row_count: int
    is_contiguous: bool


def _read_pass(
    pages: Generator[_Page], *, page_size: int, seen_ids: set[str], on_row: Callable[[Row], None]
) -> _PassResult:
    """Call `on_row` for each row whose ID is not in `seen_ids`, and check that the pages are contiguous."""
    is_contiguous = True
    row_count = 0
    last_id: str | None = None
    with closing(pages):
        for page_index, page in enumerate(pages):
            new_rows = _filter_new_rows(page.rows, seen_ids, "id")
            for row in new_rows:
                on_row(row)
            # If the first page contains the complete list, the order is irrelevant.
            is_single_page = page_index == 1 and not new_rows and len(page.rows) == page.overlap
            if page_index > 0 and not is_single_page:
                is_contiguous &= _is_continuation(page, last_id, new_row_count=len(new_rows))
            if page.rows:
                last_id = page.rows[-1]["id"]
                row_count = page.offset + len(page.rows)
            if row_count > 3 * len(seen_ids) + page_size // 10:
                raise ServiceUnavailableError(
                    f"pagination loop: only {len(seen_ids)} of the first {row_count} rows are distinct"
                )
    return _PassResult(row_count=row_count, is_contiguous=is_contiguous)


def _is_continuation(page: _Page, last_id: str | None, *, new_row_count: int) -> bool:
    """Return True if `page` starts with the row `last_id` and repeats no other row."""
    if not (page.overlap and page.rows):
        return False
    return page.rows[0]["id"] == last_id and new_row_count == len(page.rows) - 1


def _filter_new_rows(rows: Iterable[Row], seen_ids: set[str], id_key: str) -> list[Row]:
    """Return the rows whose IDs are not in `seen_ids`, and add those IDs to it."""
    new_rows = []
    for row in rows:
        if row[id_key] not in seen_ids:
            seen_ids.add(row[id_key])
            new_rows.append(row)
    return new_rows


def _iterate_offset_pages(
    fetch: Callable[[int], list[Row]], page_size: int, max_workers: int, *, expected_row_count: int
) -> Generator[_Page]:
    """Yield the pages in order, up to the first that contains only its overlap."""
    with ExitStack() as stack:

        def create_prefetcher(full_size: int) -> _PagePrefetcher:
            prefetcher = _PagePrefetcher(fetch, full_size=full_size, max_workers=max_workers)
            return stack.enter_context(closing(prefetcher))

        prefetcher = create_prefetcher(page_size)
        expected_page_count = min(expected_row_count // page_size + 1, _INITIAL_PREFETCH_COUNT)
        page = _Page(offset=0, rows=prefetcher.get_page(0, prefetch_count=expected_page_count), overlap=0)
        yield page
        full_size = len(page.rows)
        if full_size != page_size:  # The service may return fewer rows, which misaligns the prefetched pages.
            prefetcher = create_prefetcher(full_size)
        overlap, stride = prefetcher.overlap, prefetcher.stride
        # A short first page is usually the only page.
        prefetch_count = _INITIAL_PREFETCH_COUNT if full_size >= page_size else 1
        short_page_count = 0
        end_offset = math.inf
        while len(page.rows) > overlap and page.offset + len(page.rows) < end_offset:
            offset = page.offset + len(page.rows) - overlap
            count = prefetch_count
            if offset < expected_row_count:  # Prefetch no page past the expected end before it is reached.
                count = min(count, (expected_row_count - offset) // stride + 1)
            rows = prefetcher.get_page(offset, prefetch_count=count)
            page = _Page(offset=offset, rows=rows, overlap=overlap)
            yield page
            if len(page.rows) >= full_size:
                short_page_count = 0
                prefetch_count = max(prefetch_count, offset // stride + 1)  # as many as were read so far
                continue
            short_page_count += 1
            prefetch_count = 1
            if short_page_count >= _MAX_SHORT_PAGES and end_offset == math.inf:
                # Find an offset past the current end of the list, and stop there.
                probe_offset = offset + 3 * len(page.rows)
                if not fetch(probe_offset):
                    end_offset = probe_offset


class _PagePrefetcher:
    """Fetches the following pages speculatively, because a list response has no total count."""

    def __init__(self, fetch: Callable[[int], list[Row]], *, full_size: int, max_workers: int) -> None:
        self.overlap = 1 if full_size > 1 else 0
        self.stride = full_size - self.overlap
        self._fetch = fetch
        self._full_size = full_size
        self._max_workers = min(max_workers, _MAX_PREFETCH_COUNT)
        self._executor = ThreadPoolExecutor(self._max_workers)
        self._futures: dict[int, Future[list[Row]]] = {}
        self._pages_after_short_page: dict[int, list[Row]] = {}

    def get_page(self, offset: int, *, prefetch_count: int) -> list[Row]:
        """Return the page at `offset`. Request up to `prefetch_count` pages, including that one."""
        if offset in self._pages_after_short_page:
            return self._pages_after_short_page.pop(offset)
        if offset not in self._futures:  # After a short page, the prefetched offsets are misaligned.
            self._futures.clear()
        count = min(prefetch_count, self._max_workers)
        if count > 1 and not any(map(self._is_last_page, self._futures.values())):
            for prefetch_offset in range(offset, offset + count * self.stride, self.stride):
                if prefetch_offset not in self._futures:
                    self._futures[prefetch_offset] = self._executor.submit(
                        self._prefetch_page, prefetch_offset
                    )
        if offset in self._futures:
            future = self._futures.pop(offset)
            return future.result() if future.done() else call_off_main_thread(future.result)
        return self._fetch(offset)

    def close(self) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)

    def _prefetch_page(self, offset: int) -> list[Row]:
        """Fetch the page at `offset`, and the successor of a short page that is not the first."""
        rows = self._fetch(offset)
        if offset and self.overlap < len(rows) < self._full_size and not self._pages_after_short_page:
            next_offset = offset + len(rows) - self.overlap
            self._pages_after_short_page[next_offset] = self._fetch(next_offset)
        return rows

    def _is_last_page(self, future: Future[list[Row]]) -> bool:
        if not future.done():
            return False
        return future.exception() is not None or len(future.result()) < self._full_size
