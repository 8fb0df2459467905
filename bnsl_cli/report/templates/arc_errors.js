/** Return `value` limited to the range from `minimum` to `maximum`. */
const clampValue = (value, minimum, maximum) => Math.min(Math.max(value, minimum), maximum);

/** Append an SVG element with `tag` and `attributes` to `parent`, and return it. */
function appendSvgElement(tag, attributes, parent) {
  const element = document.createElementNS(parent.namespaceURI, tag);
  Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, value));
  return parent.appendChild(element);
}

/** Return the centre and the size of the rectangle of node `nodeIndex` in `svg`. */
function getNodeBox(svg, nodeIndex) {
  const {x, y, width, height} = svg.querySelector(`[data-node="${nodeIndex}"] rect`).getBBox();
  return {cx: x + width / 2, cy: y + height / 2, width, height};
}

/** Return the point at which the ray from the centre of `box` to `target` crosses the padded border of `box`. */
function findBorderPoint(box, target) {
  const dx = target.x - box.cx;
  const dy = target.y - box.cy;
  const fraction = Math.min((box.width / 2 + 2) / Math.abs(dx), (box.height / 2 + 2) / Math.abs(dy));
  return {x: box.cx + dx * fraction, y: box.cy + dy * fraction};
}

/** Draw an arrow from `parentIndex` to `childIndex`, and return it. It is curved, so no straight arc occludes it. */
function drawFalseArc(svg, parentIndex, childIndex) {
  const tail = getNodeBox(svg, parentIndex);
  const head = getNodeBox(svg, childIndex);
  const dx = head.cx - tail.cx;
  const dy = head.cy - tail.cy;
  const curvature = Math.min(0.45, 60 / Math.hypot(dx, dy));
  const viewBox = svg.viewBox.baseVal;
  const controlPoint = {
    x: clampValue(tail.cx + dx / 2 - dy * curvature, viewBox.x, viewBox.x + viewBox.width),
    y: clampValue(tail.cy + dy / 2 + dx * curvature, viewBox.y, viewBox.y + viewBox.height),
  };
  const start = findBorderPoint(tail, controlPoint);
  const tip = findBorderPoint(head, controlPoint);
  const angle = Math.atan2(tip.y - controlPoint.y, tip.x - controlPoint.x);
  const formatTipOffset = (distance, rotation) =>
    `${tip.x - distance * Math.cos(angle + rotation)},${tip.y - distance * Math.sin(angle + rotation)}`;
  const curve = `M${start.x},${start.y} Q${controlPoint.x},${controlPoint.y} ${formatTipOffset(9, 0)}`;
  const arrowhead = `${tip.x},${tip.y} ${formatTipOffset(13, 0.42)} ${formatTipOffset(13, -0.42)}`;
  const arc = appendSvgElement("g", {}, svg);
  appendSvgElement("path", {d: curve, fill: "none"}, arc);
  appendSvgElement("polygon", {points: arrowhead}, arc);
  return arc;
}

/** Append an HTML element with `tag` and `text` to `parent`, and return it. */
function appendElement(tag, parent, text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), {textContent: text}));
}

/** Show the arc errors of the selected condition and algorithm, and highlight them on the true graph. */
function showArcErrors() {
  const [conditionIndex, algorithmIndex] = queryAll(".choices select").map(menu => menu.value);
  const {networkIndex, algorithms} = arcErrors.conditions[conditionIndex];
  const variables = arcErrors.variablesByNetwork[networkIndex];
  const drawings = queryAll(".network");
  drawings.forEach((drawing, index) => drawing.hidden = index !== networkIndex);
  queryAll(".highlighted").forEach(arc => arc.remove());
  const container = document.getElementById("arc-error-lists");
  container.replaceChildren();
  if (!algorithms[algorithmIndex]) {
    appendElement("p", container, "No run gave a graph.");
    return;
  }
  const {runCount: totalRunCount, arcsByKind} = algorithms[algorithmIndex];
  for (const [kind, arcs] of arcsByKind) {
    const column = appendElement("div", container);
    const count = `${arcs.length === arcErrors.maxArcCount ? "the commonest " : ""}${arcs.length}`;
    const runs = `${totalRunCount} run${totalRunCount === 1 ? "" : "s"}`;
    appendElement("h4", column, `${kind[0].toUpperCase()}${kind.slice(1)}: ${count}, in ${runs}`).className = kind;
    const list = appendElement("ul", column);
    if (!arcs.length) appendElement("li", list, "None");
    for (const [parentIndex, childIndex, runCount] of arcs) {
      const name = `${variables[parentIndex]} → ${variables[childIndex]}`;
      const item = appendElement("li", list);
      appendElement("span", item, name);
      appendElement("span", item, runCount);
      const svg = drawings[networkIndex].querySelector("svg");
      const arc = highlightArc(svg, kind, parentIndex, childIndex, runCount / totalRunCount);
      appendSvgElement("title", {}, arc).textContent = `${name}: ${kind} in ${runCount} of ${runs}`;
    }
  }
}
const arcErrors = JSON.parse(document.getElementById("arc-errors")?.textContent ?? "null");
if (arcErrors) bindMenus(".choices select", showArcErrors);

/** Draw an error of `kind` on `svg`, with a width that increases with `runFraction`, and return its element. */
function highlightArc(svg, kind, parentIndex, childIndex, runFraction) {
  const arc = kind === "false"
    ? drawFalseArc(svg, parentIndex, childIndex)
    : svg.querySelector(`.arc[data-from="${parentIndex}"][data-to="${childIndex}"]`).cloneNode(true);
  arc.setAttribute("class", `highlighted ${kind}`);
  Object.assign(arc.querySelector("path").style, {
    stroke: `var(--${kind})`,
    strokeWidth: 1.2 + 2.3 * runFraction,
    strokeDasharray: kind === "missed" ? "8 5" : "none",
  });
  arc.querySelector("polygon").style.fill = `var(--${kind})`;
  // The z-order is reversed arcs, other arcs, nodes. So a missed arc's dashes stay visible if it is also reversed.
  return svg.insertBefore(arc, (kind === "reversed" && svg.querySelector(".highlighted")) || svg.querySelector(".node"));
}
