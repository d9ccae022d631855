// The filter and sort controls. They update the state, and are rendered from it.

const INPUT_FILTER_KEYS = ["search", "from", "to"]; // each is a state key and the ID of its input
const FILTER_KEYS = [...INPUT_FILTER_KEYS, ...FACETS.map((facet) => facet.key)];

/** Return the records that match the filters in `state`, sorted, and the name of their order. */
function selectRecords(state) {
  const conditions = FACETS.filter((facet) => state.has(facet.key)).map((facet) => {
    const value = state.get(facet.key);
    return (record) => getFacetValues(record, facet).includes(value);
  });
  const [from, to, query] = [state.get("from"), state.get("to"), state.get("search") ?? ""];
  if (from) conditions.push((record) => getDate(record) >= from);
  if (to) conditions.push((record) => getDate(record) <= to);

  const filteredRecords = records.filter((record) => conditions.every((condition) => condition(record)));
  const matches = searchRecords(filteredRecords, query);
  const order = getSortOrder(state, matches);
  if (order === "newest") return { selectedRecords: matches, order }; // only this order keeps the search ranking
  const matchSet = new Set(matches);
  return { selectedRecords: SORT_FUNCTIONS.get(order)(records.filter((record) => matchSet.has(record))), order };
}

/** Return a description of each filter that is set. */
function describeFilters(state) {
  const inputDescriptions = INPUT_FILTER_KEYS.filter((key) => state.get(key)).map((key) => `${key} ${state.get(key)}`);
  const facets = FACETS.filter((facet) => state.has(facet.key));
  return [
    ...inputDescriptions,
    ...facets.map((facet) => `${facet.label} ${getFacetLabel(facet, state.get(facet.key))}`),
  ];
}

function setUpFilters() {
  getElement("facets").append(...FACETS.map(createFacetSelect));
  for (const key of INPUT_FILTER_KEYS) {
    // A search adds one history entry, not one per keystroke.
    getElement(key).oninput = () =>
      updateState({ [key]: getElement(key).value || null }, { replace: getState().has(key) });
  }
  getElement("sort").onchange = () => updateState({ sort: getElement("sort").value });
  getElement("filters").onsubmit = (event) => event.preventDefault();
  getElement("toggle-filters").onclick = ({ target }) => (target.ariaExpanded = target.ariaExpanded !== "true");
  getElement("clear").onclick = () => {
    updateState(Object.fromEntries(FILTER_KEYS.map((key) => [key, null])));
    getElement("search").focus();
  };
}

function renderFilters(state) {
  for (const key of INPUT_FILTER_KEYS) {
    const value = state.get(key) ?? "";
    if (getElement(key).value !== value) getElement(key).value = value; // reassigning would disrupt typing
  }
  for (const facet of FACETS) selectFacetOption(facet, state.get(facet.key));
}
