// Full-text search over the text of each record's table row and dialog.

// Scripts that do not separate words with spaces have no word boundaries.
const WORD_CHARACTER = String.raw`[[\p{L}\p{N}_]--[\p{scx=Han}\p{scx=Hira}\p{scx=Kana}\p{scx=Thai}]]`;
const STARTS_WITH_WORD_CHARACTER = new RegExp(`^${WORD_CHARACTER}`, "v");
const ENDS_WITH_WORD_CHARACTER = new RegExp(`${WORD_CHARACTER}$`, "v");
const QUERY_TERM = /["“„]([^"“”]+)["”“]|\S+/g; // phone keyboards insert typographic quotes
const searchTextCache = new Map();

/** Fold case and character width. The lower case of Σ depends on its position, so fold that too. */
const normalizeText = (text) => text.normalize("NFKC").toLowerCase().replaceAll("ς", "σ");

/** Return one regular expression per term of `query`. A quoted term matches only complete words, in order. */
function parseQuery(query) {
  return [...normalizeText(query).matchAll(QUERY_TERM)]
    .filter(([, phrase]) => phrase?.trim() !== "")
    .map(([word, phrase]) => (phrase ? createPhrasePattern(phrase.trim()) : new RegExp(RegExp.escape(word), "gv")));
}

function createPhrasePattern(phrase) {
  const start = STARTS_WITH_WORD_CHARACTER.test(phrase) ? `(?<!${WORD_CHARACTER})` : "";
  const end = ENDS_WITH_WORD_CHARACTER.test(phrase) ? `(?!${WORD_CHARACTER})` : "";
  return new RegExp(
    start +
      phrase
        .split(/\s+/)
        .map(RegExp.escape)
        .join(String.raw`\s+`) +
      end,
    "gv",
  );
}

const containsPattern = (normalizedText, pattern) => normalizedText.search(pattern) >= 0;

/** Return the normalized text of `record`, with U+0000 around each value so that no phrase spans two. */
function getSearchText(record) {
  if (!searchTextCache.has(record)) {
    const texts = [formatVerdict(record), formatTraceLabel(record), formatSessionLabel(record)];
    for (const name in record) {
      if (name in FIELD_LABELS) texts.push(Array.isArray(record[name]) ? record[name].join("\0") : record[name]);
    }
    if (record.drift) texts.push(record.drift.cause, ...record.drift.diff.map(formatDiffLine));
    searchTextCache.set(record, normalizeText(`\0${texts.join("\0")}\0`));
  }
  return searchTextCache.get(record);
}

/**
 * Return the records that contain every term of `query`, in a stable order by rank: first those with a value
 * equal to `query`, then those that match it at word boundaries, and then substring matches.
 */
function searchRecords(selectedRecords, query) {
  const patterns = parseQuery(query);
  if (!patterns.length) return selectedRecords;
  const phrase = normalizeText(query).trim();
  const phrasePattern = createPhrasePattern(phrase);

  const [valueMatches, wordMatches, substringMatches] = [[], [], []];
  for (const record of selectedRecords) {
    const text = getSearchText(record);
    if (!patterns.every((pattern) => containsPattern(text, pattern))) continue;
    if (text.includes(`\0${phrase}\0`)) valueMatches.push(record);
    else if (containsPattern(text, phrasePattern)) wordMatches.push(record);
    else substringMatches.push(record);
  }
  return [...valueMatches, ...wordMatches, ...substringMatches];
}
