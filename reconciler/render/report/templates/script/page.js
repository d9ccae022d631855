// Renders the page from the state, on load and after each state change.

const viewButtons = [...getElement("views").children];
const scrollOffsetsByKey = new Map();
let scrollKey = null; // identifies the displayed view and, for the records, their selection

function renderPage() {
  const state = getState();
  const previousKey = scrollKey;
  scrollOffsetsByKey.set(previousKey, scrollY);
  const view = renderViews(state.get("view") ?? getDefaultView(state));
  if (view === "records") renderRecords(state);
  if (view === "statistics") renderFigures(state);
  scrollKey = view === "records" ? table.key : view;
  // While the user types in a filter, the page must not scroll.
  if (scrollKey !== previousKey && !document.activeElement.closest("#filters"))
    scrollTo(0, scrollOffsetsByKey.get(scrollKey) ?? 0);
  // The conversations follow this script in the file, so they may not be parsed yet.
  if (document.readyState !== "loading" || !hasConversations) renderDetails(state, table.selectedRecords);
}

function getDefaultView(state) {
  const selectsRecords = [...FILTER_KEYS, "sort", "record"].some((key) => state.has(key));
  return selectsRecords ? "records" : getElement("views").dataset.default;
}

/** Display the view `name`, or the first view if there is no such view. Return the name of the displayed view. */
function renderViews(name) {
  const current = viewButtons.find((button) => button.value === name) ?? viewButtons[0];
  for (const button of viewButtons) {
    button.ariaPressed = String(button === current);
    getElement(`${button.value}-view`).hidden = button !== current;
  }
  return current.value;
}

for (const button of viewButtons) button.onclick = () => updateState({ view: button.value });
getElement("more").onclick = appendNextPage;
history.scrollRestoration = "manual";
setUpFilters();
setUpFigures();
setUpDetails();
onStateChange(renderPage);
addEventListener("DOMContentLoaded", renderPage);
renderPage();
