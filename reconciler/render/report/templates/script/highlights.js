// Marks the matches of the search terms in the original, unnormalized text.

// A base character and the characters that NFKC may compose with it: marks, Hangul jamo and half-width voicing marks.
const CHARACTER_CLUSTER = /.[\p{M}\u1160-\u11ff\uff9e\uff9f]*/gsu;
const NON_ASCII_CHARACTER = /\P{ASCII}/u;
const EXCERPT_PREFIX_LENGTH = 30;

/** Return the `[start, end]` offsets in `text` of the matches of `patterns`, sorted by `start`. */
function findMatchRanges(text, patterns) {
  if (!patterns.length) return [];
  const normalizedText = normalizeText(text);
  const ranges = patterns
    .filter((pattern) => containsPattern(normalizedText, pattern))
    .flatMap((pattern) => [...normalizedText.matchAll(pattern)])
    .map((match) => [match.index, match.index + match[0].length])
    .sort(([firstStart], [secondStart]) => firstStart - secondStart);
  return ranges.length && NON_ASCII_CHARACTER.test(text) ? convertToOriginalOffsets(text, ranges) : ranges;
}

/** Convert `ranges` of the normalized `text` to ranges of `text`, which may have a different length. */
function convertToOriginalOffsets(text, ranges) {
  // One element for each code unit of the normalized text.
  const clusters = [...text.matchAll(CHARACTER_CLUSTER)].flatMap((cluster) =>
    Array(normalizeText(cluster[0]).length).fill(cluster),
  );
  return ranges.map(([start, end]) => {
    const lastCluster = clusters[end - 1] ?? clusters.at(-1);
    return [(clusters[start] ?? lastCluster).index, lastCluster.index + lastCluster[0].length];
  });
}

/** Return `text` as nodes, with a <mark> around each match of `patterns`. */
function highlightMatches(text, patterns) {
  const nodes = [];
  let offset = 0;
  for (const [start, end] of findMatchRanges(text, patterns)) {
    if (end <= offset) continue;
    nodes.push(text.slice(offset, start), createElement("mark", {}, text.slice(Math.max(start, offset), end)));
    offset = end;
  }
  return [...nodes, text.slice(offset)];
}

/** Return at most `maxLength` characters of `text`, starting shortly before the first match of `patterns`. */
function extractExcerpt(text, patterns, maxLength) {
  const matchStart = findMatchRanges(text, patterns)[0]?.[0] ?? 0;
  if (matchStart <= 2 * EXCERPT_PREFIX_LENGTH) return truncateText(text, maxLength);
  const suffix = text.slice(matchStart - EXCERPT_PREFIX_LENGTH).replace(/^[\udc00-\udfff]/, "");
  return `…${truncateText(suffix, maxLength)}`;
}
