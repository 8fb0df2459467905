"use strict";

/** Return the descendants of `root` that match `selector`, as an array. */
const queryAll = (selector, root = document) => [...root.querySelectorAll(selector)];

/** Fill the pair table with the tests between the two selected algorithms in the selected condition. */
function showPairedTests() {
  const [conditionMenu, firstMenu, secondMenu] = queryAll(".pair-choices select");
  const body = document.querySelector("#pair-table tbody");
  body.replaceChildren();
  for (const [metric, label, otherLabel, cells, swappedCells] of pairedTests[conditionMenu.selectedIndex]) {
    const isSelected = label === firstMenu.value && otherLabel === secondMenu.value;
    const isSwapped = label === secondMenu.value && otherLabel === firstMenu.value;
    if (!isSelected && !isSwapped) continue;
    const row = body.insertRow();
    for (const text of [metric, ...(isSelected ? cells : swappedCells)]) row.insertCell().textContent = text;
    row.cells[0].className = "key";
  }
  document.getElementById("no-pair").hidden = body.rows.length > 0;
}
const pairedTests = JSON.parse(document.getElementById("pairs")?.textContent ?? "null");
if (pairedTests) bindMenus(".pair-choices select", showPairedTests);

/** Call `updateView` now, and whenever a menu that matches `selector` changes. */
function bindMenus(selector, updateView) {
  queryAll(selector).forEach(menu => menu.addEventListener("change", updateView));
  // After back navigation, a browser restores the menus on pageshow without dispatching a change event.
  addEventListener("pageshow", () => setTimeout(updateView));
  updateView();
}

const collapsedDetails = [];
addEventListener("beforeprint", () => {
  collapsedDetails.push(...queryAll("details:not([open])"));
  collapsedDetails.forEach(details => details.open = true);
});
addEventListener("afterprint", () => collapsedDetails.splice(0).forEach(details => details.open = false));
