// The section of the dialog that explains a difference between the service and the files.

const LINE_PREFIX = /^ *(?:[!-~]+: )?/; // indentation, and a label such as `metadata.note: `
const TAGS_BY_SIGN = { "-": "del", "+": "ins" };

/** Create the section for a drifted record or for an entry that has no record. Return null for any other. */
function createDriftSection(record) {
  const hint = record.drift?.advice ?? hintsByStanding[record.standing];
  if (!hint) return null;
  const title = record.drift ? `Drifted: ${record.drift.cause}` : `Standing: ${record.standing}`;
  const section = createElement(
    "section",
    { className: "callout drift" },
    createElement("h3", {}, title),
    createElement("p", {}, ...renderInlineCode(hint)),
  );
  if (record.drift?.diff.length) {
    const createKey = (className, text) => createElement("span", { className }, text);
    section.append(
      createMutedText(createKey("removed", "Only in the record"), " ", createKey("added", "Only in the entry")),
      createElement("pre", {}, ...record.drift.diff.map(createDiffLine)),
    );
  }
  return section;
}

function createDiffLine({ sign, segments }) {
  const [[firstSign, firstText], ...otherSegments] = segments;
  const [prefix] = firstSign ? [""] : firstText.match(LINE_PREFIX);
  const nodes = [[firstSign, firstText.slice(prefix.length)], ...otherSegments].map(([segmentSign, text]) =>
    segmentSign ? createElement(TAGS_BY_SIGN[segmentSign], {}, text) : text,
  );
  return createElement(
    TAGS_BY_SIGN[sign] ?? "span",
    { className: "line" },
    `${sign} `,
    prefix,
    createIsolatedText(...nodes),
  );
}
