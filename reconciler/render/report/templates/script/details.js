// The dialog that displays one record. The `record` key of the state opens it, so it has a URL and Back closes it.

const MAX_RELATED_RECORDS = 50;
const VERDICT_FIELD_COUNT = FIELD_NAMES.indexOf("session"); // these fields precede the conversation
const hasConversations = "context" in document.body.dataset;
let displayedRecordKey = null;

/** Open the dialog for `record`. An open dialog reuses its history entry, so one Back always closes it. */
function openRecord(record) {
  updateState(
    { record: getRecordKey(record) },
    { replace: getElement("details").open, historyState: { isDialog: true } },
  );
}

function closeRecord() {
  if (!history.state?.isDialog) {
    updateState({ record: null }, { replace: true });
    return;
  }
  history.replaceState(null, ""); // `back` is asynchronous, and a double click must not call it twice
  history.back();
}

/** Create a link to the dialog of `record`. A click with a modifier key keeps its default action. */
function createRecordLink(record, ...children) {
  const href = `#${new URLSearchParams({ view: "records", record: getRecordKey(record) })}`;
  const link = createElement("a", { href, className: "record-link", draggable: false }, ...children);
  link.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    openRecord(record);
  };
  return link;
}

function setUpDetails() {
  const dialog = getElement("details");
  getElement("close").onclick = closeRecord;
  dialog.oncancel = (event) => {
    event.preventDefault();
    closeRecord();
  };
  // A browser may close the dialog without a `cancel` event, as for Android's Back gesture.
  dialog.onclose = () => !dialog.open && getState().has("record") && updateState({ record: null }, { replace: true });
}

function renderDetails(state, selectedRecords) {
  const [dialog, key] = [getElement("details"), state.get("record")];
  if (key === displayedRecordKey) return;
  displayedRecordKey = key;
  if (key === null) {
    dialog.close();
    return;
  }
  const record = records.find((candidate) => getRecordKey(candidate) === key);
  const patterns = parseQuery(state.get("search") ?? "");
  const sections = record
    ? createDetailSections(record, patterns)
    : [createElement("p", {}, `This report has no record ${key}.`)];
  getElement("details-title").replaceChildren(createIsolatedText(record ? formatVerdict(record) : "Record not found"));
  getElement("details-body").replaceChildren(...sections.filter(Boolean));
  renderStepButtons(record, selectedRecords);
  if (!dialog.open) dialog.showModal();
  getElement("details-body").scrollTop = 0;
  getElement("details-body").focus(); // so that PageDown scrolls it
}

function renderStepButtons(record, selectedRecords) {
  const index = selectedRecords.indexOf(record);
  for (const [id, step] of Object.entries({ previous: -1, next: 1 })) {
    const neighbor = index >= 0 && selectedRecords[index + step];
    Object.assign(getElement(id), { disabled: !neighbor, onclick: () => openRecord(neighbor) });
  }
}

function createDetailSections(record, patterns) {
  return [
    createDriftSection(record),
    createFieldList(record, FIELD_NAMES.slice(0, VERDICT_FIELD_COUNT), patterns),
    record.url && createElement("p", {}, createExternalLink(record.url, "Open the trace")),
    hasConversations && createConversationSection(record),
    createRelatedSection(record),
    createElement(
      "section",
      {},
      createElement("h3", {}, "Details"),
      createFieldList(record, FIELD_NAMES.slice(VERDICT_FIELD_COUNT), patterns),
    ),
  ];
}

function createFieldList(record, names, patterns) {
  const createLine = (line) => {
    const [prefix] = line.match(LINE_PREFIX);
    const isolatedText = createIsolatedText(...highlightMatches(line.slice(prefix.length), patterns));
    return createElement("div", {}, ...highlightMatches(prefix, patterns), isolatedText);
  };
  const renderValue = (name) => {
    if (Array.isArray(record[name])) return record[name].map(createLine);
    const nodes = highlightMatches(record[name], patterns);
    return name === "session" ? [createSessionLink(record.session, ...nodes)] : nodes;
  };
  const terms = names
    .filter((name) => record[name])
    .flatMap((name) => [createElement("dt", {}, FIELD_LABELS[name]), createElement("dd", {}, ...renderValue(name))]);
  return createElement("dl", {}, ...terms);
}

function createSessionLink(session, ...children) {
  return createElement(
    "a",
    { href: `#${new URLSearchParams({ view: "records", session })}`, title: session },
    ...children,
  );
}

/** Create the list of the other records on the run of `record`, or return null if there are none. */
function createRelatedSection(record) {
  const runKey = getRunKey(record);
  const relatedRecords = records.filter((other) => other !== record && getRunKey(other) === runKey);
  if (!relatedRecords.length) return null;
  const items = relatedRecords.slice(0, MAX_RELATED_RECORDS).map((other) => {
    const verdict = createElement(
      "span",
      { className: other.sentiment ?? "" },
      createIsolatedText(formatVerdict(other)),
    );
    const author = createMutedText(" by ", createIsolatedText(other.reviewer ?? other.origin), " ");
    return createElement("li", {}, createRecordLink(other, verdict), author, ...createBadges(other));
  });
  const omittedCount = relatedRecords.length - items.length;
  return createElement(
    "section",
    { id: "related" },
    createElement("h3", {}, `Other feedback on this ${isWholeSession(record) ? "session" : "run"}`),
    createElement(
      "ul",
      {},
      ...items,
      omittedCount && createElement("li", {}, `and ${formatNumber(omittedCount)} more`),
    ),
  );
}
