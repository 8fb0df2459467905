/** Sort a table's rows by the column of `heading`. A second call reverses the order. */
function sortRows(heading) {
  const body = heading.closest("table").tBodies[0];
  const columnIndex = heading.cellIndex;
  const isKeyColumn = heading.classList.contains("key");
  const isText = isKeyColumn && !body.rows[0].cells[columnIndex].dataset.value;
  const previousOrder = heading.getAttribute("aria-sort");
  const isAscending = previousOrder ? previousOrder === "descending" : isKeyColumn;
  queryAll("th", heading.parentNode).forEach(sibling => sibling.removeAttribute("aria-sort"));
  heading.setAttribute("aria-sort", isAscending ? "ascending" : "descending");
  const sign = isAscending ? 1 : -1;
  body.append(...[...body.rows].sort((firstRow, secondRow) => {
    const firstCell = firstRow.cells[columnIndex];
    const secondCell = secondRow.cells[columnIndex];
    if (isText) return sign * firstCell.textContent.localeCompare(secondCell.textContent, undefined, {numeric: true});
    const firstValue = Number(firstCell.dataset.value);
    const secondValue = Number(secondCell.dataset.value);
    // Cells without a numeric value sort last in both directions.
    if (isNaN(firstValue) || isNaN(secondValue)) return isNaN(firstValue) - isNaN(secondValue);
    return sign * (firstValue - secondValue);
  }));
}
queryAll("table.sortable th").forEach(heading => heading.addEventListener("click", () => sortRows(heading)));

// Shade each win count in proportion to its value. The cells with a decimal point are mean ranks.
for (const matrix of queryAll(".wins")) {
  for (const cell of queryAll("td[data-value]:not(.key)", matrix).filter(cell => !cell.textContent.includes("."))) {
    cell.style.background = `rgba(86, 180, 233, ${0.8 * cell.dataset.value / matrix.dataset.datasets})`;
  }
}

/** Replace, for printing, each table that is wider than a page with copies that each have a group of its columns. */
function splitWideTables() {
  removePrintedParts();
  for (const table of queryAll("table[data-printed-columns]")) {
    const columnGroups = JSON.parse(table.dataset.printedColumns);
    if (columnGroups.length === 1) continue;
    table.after(...columnGroups.map(columnIndices => {
      const part = table.cloneNode(true);
      part.className = "printed-part";
      for (const row of part.rows) row.replaceChildren(...columnIndices.map(index => row.cells[index]));
      return part;
    }));
  }
}

function removePrintedParts() {
  queryAll(".printed-part").forEach(part => part.remove());
}
addEventListener("beforeprint", splitWideTables);
addEventListener("afterprint", removePrintedParts);
