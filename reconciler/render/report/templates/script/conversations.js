// The conversations of `report --context`. A batch is parsed only when a dialog displays one of its conversations.

const ROLE_LABELS = { user: "User", assistant: "Assistant", system: "System prompt", tool: "Tool" };
const conversationsById = new Map();

/** Return the conversation with `id`, which is the index of its batch and its index in that batch. */
function getConversation(id) {
  if (!conversationsById.has(id)) {
    const [batchIndex] = id.split(".");
    const batch = parseJsonScript(getElement(`conversations-${batchIndex}`));
    batch.forEach((conversation, index) => conversationsById.set(`${batchIndex}.${index}`, conversation));
  }
  return conversationsById.get(id);
}

function createConversationSection(record) {
  const section = createElement("section", { id: "conversation" }, createElement("h3", {}, "Conversation"));
  if (!record.conversation) {
    section.append(createElement("p", { className: "muted" }, "The service has no conversation for this record."));
    return section;
  }
  const runs = [];
  for (let id = record.conversation; id; id = getConversation(id).previous) runs.unshift(getConversation(id));
  const earlierRuns = isWholeSession(record) ? [] : runs.splice(0, runs.length - 1);
  if (earlierRuns.length) {
    section.append(
      createCollapsible(formatCount(earlierRuns.length, "earlier turn"), ...earlierRuns.flatMap(renderRun)),
    );
  }
  section.append(...runs.flatMap(renderRun));
  return section;
}

function renderRun({ turns = [], documents = [], errors = [] }) {
  const documentNodes = documents.map((text) => createMessage("document", "Document", text));
  return [
    ...turns.flatMap(renderTurn),
    documents.length && createCollapsible(formatCount(documents.length, "retrieved document"), ...documentNodes),
    ...errors.map((text) => createMessage("error", "Error", text)),
  ].filter(Boolean);
}

function renderTurn({ role, text, calls = [] }) {
  const message = text && createMessage(role, ROLE_LABELS[role], text);
  return [
    message && role === "system" ? createCollapsible(ROLE_LABELS.system, message) : message,
    ...calls.map(renderCall),
  ];
}

function renderCall(call) {
  const collapsible = createCollapsible(
    `Tool call: ${call.name}${call.error ? " (failed)" : ""}`,
    call.arguments && createMessage("tool", "Arguments", call.arguments),
    call.result && createMessage("tool", "Result", call.result),
    call.error && createMessage("error", "Error", call.error),
  );
  return Object.assign(collapsible, { open: Boolean(call.error) });
}

function createMessage(kind, label, text) {
  return createElement(
    "div",
    { className: `turn ${kind}` },
    createMutedText(label),
    createElement("div", { dir: "auto" }, text),
  );
}

function createCollapsible(summary, ...children) {
  return createElement("details", {}, createElement("summary", {}, summary), ...children);
}
