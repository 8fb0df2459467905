// Filtering and sorting of the arc table and the variable cards, and the cell labels for narrow screens.

const nameFilter = document.getElementById("name-filter");
const directionFilter = document.getElementById("filter");

/** Hide the arcs and cards that do not match the filters. A term that is a variable's whole name matches only that. */
function applyFilters() {
  const elements = [...document.querySelectorAll("[data-names]")];
  const listNames = (element) => (element.cells ? [...element.querySelectorAll("a")].map((link) => link.textContent) : [element.dataset.names])
    .map((name) => name.toLowerCase());
  const allNames = new Set(elements.flatMap(listNames));
  const text = nameFilter.value.trim().toLowerCase();
  const terms = allNames.has(text) ? [text] : text.split(",").map((term) => term.trim()).filter(Boolean);
  const matchesTerms = (name) => terms.some((term) => (allNames.has(term) ? name === term : name.includes(term)));
  for (const element of elements) {
    const { direction } = element.dataset;
    const isDirectionExcluded = direction !== undefined && directionFilter.value !== "" && !directionFilter.value.includes(direction);
    element.hidden = isDirectionExcluded || (terms.length > 0 && !listNames(element).some(matchesTerms));
  }
  document.getElementById("no-arcs").hidden = elements.some((element) => element.cells && !element.hidden);
}

/** Sort the arc table by the column of the cell `header`. A numeric column starts in descending order. */
function sortArcTable(header) {
  const body = document.querySelector("#arc-table tbody");
  const isNumeric = header.matches(".number");
  const sign = header.ariaSort === "ascending" || (!header.ariaSort && isNumeric) ? -1 : 1;
  const getSortKey = (row) => row.cells[header.cellIndex].dataset.sort ?? row.cells[header.cellIndex].textContent;
  const compareKeys = (a, b) => (isNumeric ? a - b : a.localeCompare(b, undefined, { numeric: true }));
  for (const cell of header.parentElement.cells) cell.ariaSort = null;
  header.ariaSort = sign > 0 ? "ascending" : "descending";
  body.append(...[...body.rows].sort((a, b) => sign * compareKeys(getSortKey(a), getSortKey(b))));
}

/** Copy the column headings of `table` to its cells, which display them when a narrow screen stacks the rows. */
function labelCells(table) {
  const headings = [...table.tHead.rows[0].cells].map((cell) => cell.textContent);
  for (const row of table.tBodies[0].rows) [...row.cells].forEach((cell, column) => column && (cell.dataset.label = headings[column]));
}

if (nameFilter) {
  nameFilter.oninput = directionFilter.onchange = applyFilters;
  addEventListener("pageshow", applyFilters);
  addEventListener("click", (event) => {
    const href = event.target.closest("a")?.getAttribute("href") ?? "";
    if (href.startsWith("#") && document.getElementById(href.slice(1)).hidden) {
      nameFilter.value = "";
      applyFilters();
    }
  });
}
// A heading is not a <button> element, because Chromium leaves that out of the headings that it repeats in print.
for (const heading of document.querySelectorAll("#arc-table th [role=button]")) heading.onclick = () => sortArcTable(heading.parentElement);
document.querySelectorAll("table.stackable").forEach(labelCells);
