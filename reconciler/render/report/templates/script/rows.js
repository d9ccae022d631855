// The rows of the table of records.

const MAX_COMMENT_LENGTH = 300;
const MAX_EXCERPT_LENGTH = 120;
const MAX_NAME_LENGTH = 100;

function createRecordRow(record, patterns) {
  const createCell = (className, ...children) => createElement("td", { className }, ...children);
  const renderText = (text, maxLength = MAX_NAME_LENGTH) =>
    highlightMatches(extractExcerpt(text, patterns, maxLength), patterns);
  const createBlock = (...children) => createElement("div", { className: "clamped", dir: "auto" }, ...children);
  const categories = (record.categories ?? []).flatMap((name, index) => [
    index && ", ",
    createIsolatedText(...renderText(name)),
  ]);
  const verdictLink = createRecordLink(
    record,
    createIsolatedText(...highlightMatches(formatVerdict(record), patterns)),
  );
  const commentCell = createCell(
    "comment",
    record.comment && createBlock(...renderText(record.comment, MAX_COMMENT_LENGTH)),
  );
  const row = createElement(
    "tr",
    { className: "record" },
    createCell(`verdict ${record.sentiment ?? ""}`, createBlock(verdictLink), ...createBadges(record)),
    commentCell,
    createCell("categories", record.categories && createBlock(...categories)),
    createCell("by", createBlock(...renderText(record.reviewer ?? record.origin))),
    createCell(
      `standing ${record.standing.replaceAll(" ", "-")}`,
      ...renderText(record.standing),
      record.drift && createMutedText(record.drift.cause),
    ),
    createCell("created muted", record.created),
    createCell("address", ...createAddressLabels(record, patterns)),
  );
  commentCell.append(...createHiddenMatchExcerpts(record, row, patterns));
  row.onclick = (event) => {
    if (!event.target.closest("a") && getSelection().isCollapsed) openRecord(record); // a drag selects text
  };
  return row;
}

/** Create a labeled excerpt for each of `patterns` that has no marked match in `row`. */
function createHiddenMatchExcerpts(record, row, patterns) {
  const markedTexts = patterns.length
    ? [...row.querySelectorAll("mark")].map((mark) => normalizeText(mark.textContent))
    : [];
  return patterns
    .filter((pattern) => !markedTexts.some((text) => containsPattern(text, pattern)))
    .flatMap((pattern) => {
      const match = listLabeledTexts(record).find(([, text]) => containsPattern(normalizeText(text), pattern));
      if (!match) return [];
      const [label, text] = match;
      const excerpt = highlightMatches(extractExcerpt(text, [pattern], MAX_EXCERPT_LENGTH), patterns);
      return createElement("div", { className: "excerpt muted" }, `${label}: `, createIsolatedText(...excerpt));
    });
}

/** Create the abbreviated trace ID, as a link if `record.url` is set, and a link to the record's session. */
function createAddressLabels(record, patterns) {
  const [traceLabel, sessionLabel] = [formatTraceLabel(record), formatSessionLabel(record)];
  const traceNodes = highlightMatches(traceLabel ?? "open", traceLabel ? patterns : []);
  const trace = record.url
    ? createExternalLink(record.url, ...traceNodes)
    : traceLabel && createMutedText(...traceNodes);
  const session =
    sessionLabel && createSessionLink(record.session, createIsolatedText(...highlightMatches(sessionLabel, patterns)));
  return [
    trace && createElement("div", { title: getParentId(record) }, trace),
    session && createElement("div", { className: "session" }, session),
  ];
}

/** Create the headings that precede `record` in the order by session, if its session or its turn is a new one. */
function createSessionHeadings(record, previousRecord, patterns) {
  const createHeading = (className, ...children) =>
    createElement("tr", { className: `heading ${className}` }, createElement("th", { colSpan: 7 }, ...children));
  const { session } = record;
  const startsSession = !previousRecord || previousRecord.session !== session;
  if (!session) return startsSession ? [createHeading("session-heading", "No session")] : [];
  if (!startsSession && getRunKey(previousRecord) === getRunKey(record)) return [];
  const turnTitle = record.trace_time ? `Turn at ${record.trace_time} UTC` : "Turn at an unknown time";
  return [
    startsSession &&
      createHeading("session-heading", "Session ", createIsolatedText(...highlightMatches(session, patterns))),
    createHeading("turn-heading", isWholeSession(record) ? "Whole session" : turnTitle),
  ].filter(Boolean);
}
