// The records and the entries that have no record, newest first, and their display labels.

const records = [...document.querySelectorAll("script.records")].flatMap(parseJsonScript);
const hintsByStanding = parseJsonScript(getElement("standing-hints"));

const MAX_VALUE_LENGTH = 80;
const TRACE_ID_END_LENGTH = 4;
const SESSION_ID_END_LENGTH = 10;

/** Return the value of the `record` URL parameter that identifies `record`. */
const getRecordKey = (record) => `${record.target}/${record.id ?? record.digest}`;
const getParentId = (record) => record.trace ?? record.job ?? record.session;
const isWholeSession = (record) => (record.labels ?? []).includes("whole session");
const getRunKey = (record) => `${record.target}/${getParentId(record)}/${record.event ?? ""}/${isWholeSession(record)}`;
const getDate = (record) => (record.created ?? record.trace_time)?.slice(0, "2026-01-31".length);

const formatTraceLabel = createIdFormatter((record) => record.trace ?? record.job, TRACE_ID_END_LENGTH);
const formatSessionLabel = createIdFormatter((record) => record.session, SESSION_ID_END_LENGTH);

/** Return a function that abbreviates a record's ID to its ends. An ID whose abbreviation is ambiguous stays complete. */
function createIdFormatter(getId, endLength) {
  const abbreviateId = (id) =>
    id.length > 2 * endLength + 1 ? `${id.slice(0, endLength)}…${id.slice(-endLength)}` : id;
  const idsByAbbreviation = Map.groupBy(new Set(records.map(getId).filter(Boolean)), abbreviateId);
  return (record) => {
    const id = getId(record);
    return id && idsByAbbreviation.get(abbreviateId(id)).length === 1 ? abbreviateId(id) : id;
  };
}

function formatVerdict(record) {
  const value = record.value ?? record.expected?.join(", ");
  const namedValue = [record.name, value && truncateText(value, MAX_VALUE_LENGTH)].filter(Boolean).join(": ");
  return [namedValue, record.sentiment].filter(Boolean).join(", ") || "no verdict";
}

const createBadges = (record) =>
  (record.labels ?? []).map((label) => createElement("span", { className: `badge ${label}` }, label));
