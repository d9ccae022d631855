// The fields of a record that the dialog displays and the search covers.

const FIELD_LABELS = {
  sentiment: "Sentiment",
  name: "Criterion",
  value: "Value",
  expected: "Expected",
  comment: "Comment",
  categories: "Categories",
  metadata: "Metadata",
  labels: "Labels",
  reviewer: "Reviewer",
  origin: "Source",
  session: "Session",
  event: "Event",
  trace: "Trace",
  job: "Job",
  span: "Span",
  trace_time: "Trace time (UTC)",
  key: "Key",
  agent_id: "Agent",
  agent_version: "Agent version",
  standing: "Standing",
  status: "Status",
  feature: "Feature",
  entry: "Entry",
  owner: "Owner",
  target: "Target",
  id: "Record",
  created: "Created (UTC)",
  updated: "Updated (UTC)",
};
const FIELD_NAMES = Object.keys(FIELD_LABELS);

/** Return a `[label, text]` pair for each value of `record`, and for each line of its drift. */
function listLabeledTexts(record) {
  const driftLines = record.drift ? [record.drift.cause, ...record.drift.diff.map(formatDiffLine)] : [];
  return [
    ...FIELD_NAMES.flatMap((name) => [record[name] ?? []].flat().map((text) => [FIELD_LABELS[name], text])),
    ...driftLines.map((text) => ["Drift", text]),
  ];
}

const formatDiffLine = (line) => line.segments.map(([, text]) => text).join("");
