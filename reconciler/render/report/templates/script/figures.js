// The controls of the charts and the tables of figures. They select and reorder precomputed elements.

const FIGURE_CONTROL_KEYS = ["series", "rank", "baseline"];

/** Display the series in `state`, which is one source and one criterion, with its bar order and its baseline. */
function renderFigures(state) {
  const seriesSelect = getElement("series");
  if (!seriesSelect) return;
  const seriesKey = selectOption(seriesSelect, state.get("series"));
  const rank = selectOption(getElement("rank"), state.get("rank"));
  for (const section of document.querySelectorAll(".series")) {
    section.hidden = section.dataset.key !== seriesKey;
    if (section.hidden) continue;
    for (const chart of section.querySelectorAll(".sortable")) sortBars(chart, rank);
    for (const select of section.querySelectorAll("select[name=baseline]")) {
      const baseline = selectOption(select, state.get("baseline"));
      for (const comparison of section.querySelectorAll(".comparison"))
        comparison.hidden = comparison.dataset.key !== baseline;
    }
  }
}

/** Select the option of `select` that has `value`, or else its default option. Return the selected value. */
function selectOption(select, value) {
  const options = [...select.options];
  const option = options.find((other) => other.value === value) ?? options.find((other) => other.defaultSelected);
  select.selectedIndex = option?.index ?? 0;
  return select.value;
}

/** Sort the bars of `chart` by their index in the order `rank`. */
function sortBars(chart, rank) {
  chart.append(...[...chart.children].sort((first, second) => first.dataset[rank] - second.dataset[rank]));
}

/** Replace the first <template> in the table of `button` with its rows, and update or remove `button`. */
function showNextTablePage(button) {
  const [page, nextPage] = button.closest(".figures").querySelectorAll("template");
  page.replaceWith(page.content);
  if (nextPage) button.textContent = nextPage.dataset.label;
  else button.remove();
}

function setUpFigures() {
  for (const key of FIGURE_CONTROL_KEYS) {
    for (const select of document.getElementsByName(key)) select.onchange = () => updateState({ [key]: select.value });
  }
  getElement("overview")?.addEventListener("click", (event) => {
    if (event.target.closest(".bar")) getElement("series-controls").scrollIntoView();
  });
  for (const button of document.querySelectorAll(".more-rows")) button.onclick = () => showNextTablePage(button);
  for (const button of document.querySelectorAll(".more-bars")) {
    button.onclick = () => button.closest("figure").classList.add("expanded");
  }
}
