// Event handlers for the diagram of the whole network.

const diagram = document.getElementById("diagram");
const diagramSvg = diagram.firstElementChild;
const diagramNodes = [...diagram.querySelectorAll(".node")];
const zoomButton = document.getElementById("zoom");

/** Highlight `selectedNodes` with their arcs and adjacent nodes. An empty array removes the highlighting. */
function highlightNodes(selectedNodes) {
  for (const element of diagram.querySelectorAll(".highlighted")) element.classList.remove("highlighted");
  diagram.classList.toggle("has-highlight", selectedNodes.length > 0);
  for (const node of selectedNodes) {
    node.classList.add("highlighted");
    for (const arc of diagram.querySelectorAll(`[data-from="${node.dataset.node}"], [data-to="${node.dataset.node}"]`))
      for (const element of [arc, diagramNodes[arc.dataset.from], diagramNodes[arc.dataset.to]]) element.classList.add("highlighted");
  }
}

/** Open the print dialog for the diagram alone, on one page of its size. */
function printDiagram() {
  const printStyle = document.head.appendChild(document.createElement("style"));
  printStyle.textContent = `@page { size: ${diagramSvg.width.baseVal.value}px ${diagramSvg.height.baseVal.value + 2}px; margin: 0 }
    @media print { body > :not(#diagram) { display: none } #diagram { margin: 0 } #diagram svg { display: block; max-height: none } }`;
  addEventListener("afterprint", () => printStyle.remove(), { once: true });
  print();
}

for (const node of diagramNodes) {
  node.onmouseenter = () => highlightNodes([node]);
  node.onmouseleave = () => highlightNodes([]);
}
zoomButton.hidden = diagramSvg.width.baseVal.value <= 1.15 * diagram.clientWidth;
zoomButton.onclick = () => (zoomButton.textContent = diagram.classList.toggle("full-size") ? "Fit to the page" : "Show at full size");
document.getElementById("save-svg").onclick = () => downloadBlob(createSvgBlob(diagramSvg), "network.svg");
document.getElementById("save-png").onclick = () => downloadPng(diagramSvg, "network.png");
document.getElementById("save-pdf").onclick = printDiagram;
