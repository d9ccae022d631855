// The sort orders of the records.

const SESSION_ORDER = "session";

/** Each function expects the records newest first. */
const SORT_FUNCTIONS = new Map([
  ["newest", (selectedRecords) => selectedRecords],
  ["oldest", (selectedRecords) => moveMatchesToFront(selectedRecords.toReversed(), getDate)],
  ["negative", (selectedRecords) => moveMatchesToFront(selectedRecords, (record) => record.sentiment === "negative")],
  ["trace", (selectedRecords) => [...Map.groupBy(selectedRecords, getRunKey).values()].flat()],
  [SESSION_ORDER, sortBySession],
]);

function moveMatchesToFront(selectedRecords, predicate) {
  return [...selectedRecords.filter(predicate), ...selectedRecords.filter((record) => !predicate(record))];
}

/** Group the records by session, each in turn order. A verdict on a whole session has no turn, and comes last. */
function sortBySession(selectedRecords) {
  const getTurnIndex = (record) => record.turn_index ?? records.length;
  const getSession = (record) => record.session;
  return [...Map.groupBy(moveMatchesToFront(selectedRecords, getSession), getSession).values()].flatMap((members) =>
    members.sort(
      (first, second) =>
        getTurnIndex(first) - getTurnIndex(second) || compareNames(getRunKey(first), getRunKey(second)),
    ),
  );
}

/** Return the order in `state`. The default is by session if a filter or the search selects by session. */
function getSortOrder(state, selectedRecords) {
  if (SORT_FUNCTIONS.has(state.get("sort"))) return state.get("sort");
  const patterns = parseQuery(state.get("search") ?? "");
  const matchesSession = ({ session }) =>
    session && patterns.some((pattern) => containsPattern(normalizeText(session), pattern));
  const selectsBySession = state.has("session") || selectedRecords.every(matchesSession);
  return selectsBySession ? SESSION_ORDER : getElement("sort").dataset.default;
}
