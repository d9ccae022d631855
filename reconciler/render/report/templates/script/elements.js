// DOM and formatting helpers. Untrusted text is inserted only as text nodes.

const integerFormat = new Intl.NumberFormat("en");

const getElement = (id) => document.getElementById(id);
const formatNumber = (value) => integerFormat.format(value);
const formatCount = (count, noun) => `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
const parseJsonScript = (script) => JSON.parse(script.textContent);

/** Create a `tag` element with `properties`. Falsy `children` are omitted. */
function createElement(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

/** Wrap untrusted text in <bdi>, so that its direction is independent of the surrounding text. */
const createIsolatedText = (...children) => createElement("bdi", {}, ...children);

const createMutedText = (...children) => createElement("span", { className: "muted" }, ...children);

const createExternalLink = (url, ...children) => createElement("a", { href: url, target: "_blank" }, ...children);

/** Truncate `text` to `maxLength` UTF-16 code units and an ellipsis, without splitting a surrogate pair. */
function truncateText(text, maxLength) {
  return text.length <= maxLength ? text : `${text.slice(0, maxLength).replace(/[\ud800-\udbff]$/, "")}…`;
}

/** Split `text` at backticks, and wrap each quoted command in <code>. */
function renderInlineCode(text) {
  return text.split("`").map((part, index) => (index % 2 ? createElement("code", {}, part) : part));
}
