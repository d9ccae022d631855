// The fields to filter by, and their <select> controls.

const NONE = ""; // the facet value of the records that lack the field
const compareNames = new Intl.Collator("en", { numeric: true }).compare;

/** `key` is the URL parameter. A facet that `isSetByLink` has a visible control only while it is set. */
const FACETS = [
  { key: "sentiment", field: "sentiment", label: "sentiment", emptyLabel: "neither" },
  { key: "source", field: "origin", label: "source" },
  { key: "name", field: "name", label: "criterion", emptyLabel: "(overall)" },
  { key: "reviewer", field: "reviewer", label: "reviewer" },
  { key: "category", field: "categories", label: "category" },
  { key: "version", field: "agent_version", label: "agent version" },
  { key: "standing", field: "standing", label: "standing" },
  { key: "label", field: "labels", label: "label" },
  { key: "target", field: "target", label: "target" },
  { key: "week", field: "week", label: "week", isSetByLink: true },
  { key: "session", field: "session", label: "session", isSetByLink: true },
];

const getFacetLabel = (facet, value) => value || (facet.emptyLabel ?? "(none)");

function getFacetValues(record, facet) {
  const value = record[facet.field] ?? NONE;
  return Array.isArray(value) ? value : [value];
}

/** Create the <select> for `facet`. Its first option clears the filter. */
function createFacetSelect(facet) {
  const values = new Set();
  for (const record of facet.isSetByLink ? [] : records) {
    for (const value of getFacetValues(record, facet)) values.add(value);
  }
  const select = createElement("select", { id: facet.key, ariaLabel: facet.label });
  select.dataset.valueCount = values.size;
  select.add(new Option(`Any ${facet.label}`, ""));
  for (const value of [...values].sort(compareNames)) select.add(new Option(getFacetLabel(facet, value), value));
  select.onchange = () => updateState({ [facet.key]: select.selectedIndex ? select.value : null });
  return select;
}

/** Select the option for `value`. A URL may specify a value that has no option; add one for it. */
function selectFacetOption(facet, value) {
  const select = getElement(facet.key);
  select.hidden = value === null && select.dataset.valueCount < 2;
  select.classList.toggle("active", value !== null);
  if (value === null) {
    select.selectedIndex = 0;
    return;
  }
  const existingOption = [...select.options].slice(1).find((option) => option.value === value);
  const option = existingOption ?? select.appendChild(new Option(getFacetLabel(facet, value), value));
  option.selected = true;
}
