// The Records view. Rows are appended one page at a time.

const PAGE_SIZE = 200;

/** The displayed selection. `key` identifies the filters and the order that produced it. */
const table = { key: null, selectedRecords: [], order: null, patterns: [], rowCount: 0 };
const rowCountsByKey = new Map(); // so that Back restores the pages that were appended

function renderRecords(state) {
  renderFilters(state);
  const key = JSON.stringify([...FILTER_KEYS, "sort"].map((name) => state.get(name)));
  if (key === table.key) return;
  Object.assign(table, { key, ...selectRecords(state), patterns: parseQuery(state.get("search") ?? ""), rowCount: 0 });
  getElement("sort").value = table.order;
  renderStatus(table.selectedRecords.length, describeFilters(state));
  getElement("rows").replaceChildren();
  appendRows(rowCountsByKey.get(key) ?? PAGE_SIZE);
}

function renderStatus(matchCount, descriptions) {
  const totalText = formatCount(records.length, "record");
  const filterNodes = descriptions.flatMap((description, index) => [
    index ? "; " : ": ",
    createIsolatedText(description),
  ]);
  getElement("matches").replaceChildren(
    descriptions.length ? `${formatNumber(matchCount)} of ${totalText}` : totalText,
    ...filterNodes,
  );
  getElement("clear").hidden = !descriptions.length;
  getElement("no-match").hidden = matchCount > 0;
  getElement("records").hidden = matchCount === 0;
}

/** Append the rows of up to `count` more records, and return those rows. */
function appendRows(count) {
  const { selectedRecords, order, patterns, rowCount: startIndex } = table;
  const rows = selectedRecords.slice(startIndex, startIndex + count).flatMap((record, offset) => {
    const previousRecord = selectedRecords[startIndex + offset - 1];
    const headings = order === SESSION_ORDER ? createSessionHeadings(record, previousRecord, patterns) : [];
    return [...headings, createRecordRow(record, patterns)];
  });
  getElement("rows").append(...rows);
  table.rowCount = Math.min(startIndex + count, selectedRecords.length);
  const remainingCount = selectedRecords.length - table.rowCount;
  getElement("more").hidden = !remainingCount;
  getElement("more").textContent = `Show more (${formatNumber(remainingCount)} left)`;
  return rows;
}

function appendNextPage() {
  const rows = appendRows(PAGE_SIZE);
  rowCountsByKey.set(table.key, table.rowCount);
  rows
    .find((row) => row.matches(".record"))
    .querySelector(".record-link")
    .focus();
}
