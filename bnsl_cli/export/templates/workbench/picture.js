// The SVG picture of the network, with a distribution inside each node. Styles are attributes, so that a saved copy keeps them.

const NODE = { width: 184, padding: 7, lineHeight: 15, rowHeight: 18, fontSize: 12, maxTitleLines: 3 };
const FONT_FAMILY = "Helvetica, Arial, sans-serif";
const COLOURS = { text: "#16202e", muted: "#5d6879", link: "#0b5c9e", bar: "#b9d3f2", unsettled: "#965900", alternatives: ["#f5cd8a", "#a9d9dc"] };
const NODE_STYLES = {
  column: { rx: 6, fill: "#fff", stroke: "#7c93b2" },
  latent: { rx: 14, fill: "#f1f9f4", stroke: "#3f8f6b", "stroke-width": 1.5, "stroke-dasharray": "5 3" },
  past: { rx: 6, fill: "#f5f2fb", stroke: "#6b4fa0" },
};
const ROLE_COLOURS = { observed: { bar: "#8fd3ae", text: "#17683f" }, intervened: { bar: "#dfb0e6", text: "#8b3a98" } };
const measuringContext = document.createElement("canvas").getContext("2d");

const getRole = (assignment) => (assignment ? (assignment.isIntervention ? "intervened" : "observed") : "");

function measureText(text, weight = "normal") {
  measuringContext.font = `${weight} ${NODE.fontSize}px ${FONT_FAMILY}`;
  return measuringContext.measureText(text).width;
}

/** Return `text`, with an ellipsis in its middle if it is wider than `maxWidth`. */
function shortenText(text, maxWidth, weight) {
  const characters = [...text];
  let shortened = text;
  for (let count = Math.min(characters.length, 60) - 1; count > 1 && measureText(shortened, weight) > maxWidth; count--)
    shortened = `${characters.slice(0, Math.ceil(count / 2)).join("")}…${characters.slice(-Math.floor(count / 2)).join("")}`;
  return shortened;
}

/** Return at most `maxLineCount` lines of `text`, broken after spaces and punctuation, that fit `maxWidth`. */
function wrapText(text, maxWidth, weight, maxLineCount = Infinity) {
  const lines = [""];
  for (const word of text.match(/[^ _]*[ _]*/g)) {
    if (lines.at(-1) && word && lines.length < maxLineCount && measureText(lines.at(-1) + word.trimEnd(), weight) > maxWidth) lines.push("");
    lines[lines.length - 1] += word;
  }
  return lines.map((line) => shortenText(line.trimEnd(), maxWidth, weight));
}

/** Return the elements of an arc in `style` along `route`, which follows the axis `along`. */
function drawArc({ colour, width, is_dashed, is_directed, tooltip }, route, along) {
  const movePoint = (point, distance, sideways = 0) => point.map((value, axis) => +(value + (axis === along ? distance : sideways)).toFixed(1));
  const tip = route.at(-1), headLength = is_directed ? 7 + width : 0;
  const points = route.map((point) => movePoint(point, Math.min(tip[along] - headLength - point[along], 0)));
  const segments = points.slice(1).map((point, index) => {
    const halfDistance = (point[along] - points[index][along]) / 2;
    return `C${movePoint(points[index], halfDistance)} ${movePoint(point, -halfDistance)} ${point}`;
  });
  const corners = [movePoint(tip, 0), movePoint(tip, -headLength, 0.45 * headLength), movePoint(tip, -headLength, -0.45 * headLength)];
  return createSvg("g", { class: "arc" }, createSvg("title", {}, tooltip),
    createSvg("path", { d: `M${points[0]}${segments.join("")}`, fill: "none", stroke: colour, "stroke-width": width, "stroke-dasharray": is_dashed ? "6 4" : "none" }),
    is_directed && createSvg("polygon", { points: corners.join(" "), fill: colour }));
}

/** One node. Its size and the positions of its rows are fixed, whatever it displays. */
class NodeView {
  /** `hiddenCount` is the number of its neighbours that the picture leaves out. `actions` handles the clicks. */
  constructor(node, variable, hiddenCount, actions) {
    const { width, padding, lineHeight, rowHeight } = NODE;
    const titleLines = wrapText(node.name, width - 2 * padding - (hiddenCount ? 26 : 0), "bold", NODE.maxTitleLines);
    const headerHeight = 5 + lineHeight * (titleLines.length + 1);
    const omittedStates = [...node.labels.keys()].filter((state) => !node.displayedStates.includes(state));
    const stateGroups = [...node.displayedStates.map((state) => [state]), ...(omittedStates.length ? [omittedStates] : [])];
    const height = headerHeight + rowHeight * stateGroups.length + padding;
    this.node = node;
    this.size = [width, height];
    this.caption = createSvg("text", { class: "caption", x: padding, y: headerHeight - 5, "font-size": 11 });
    this.rows = stateGroups.map((states, index) => {
      const label = states.length > 1 ? `${states.length} others` : node.labels[states[0]];
      const onclick = () => (states.length > 1 ? actions.selectVariable(variable) : actions.toggleState(variable, states[0]));
      const content = createSvg("g", { "pointer-events": "none" });
      const element = createSvg("g", { class: "bar", role: "button", tabindex: 0, "aria-label": label, transform: `translate(${padding} ${headerHeight + index * rowHeight})`, onclick },
        createSvg("title", {}, label), createSvg("rect", { class: "track", width: width - 2 * padding, height: rowHeight - 1.5, rx: 2, fill: "#eef1f6" }), content);
      return { states, label, element, content };
    });
    this.element = createSvg("g", { class: "variable", role: "group", "aria-label": node.name, "data-kind": node.kind },
      node.kind === "past" && createSvg("rect", { x: -4, y: -4, width, height, ...NODE_STYLES.past }),
      createSvg("rect", { class: "outline", width, height, ...NODE_STYLES[node.kind] }),
      createSvg("g", { class: "heading", role: "button", tabindex: 0, onclick: () => actions.selectVariable(variable) },
        createSvg("title", {}, node.name), createSvg("rect", { width, height: headerHeight, fill: "#fff", "fill-opacity": 0 }),
        ...titleLines.map((line, index) => createSvg("text", { x: padding, y: 1 + lineHeight * (index + 1), "font-weight": "bold" }, line)), this.caption),
      hiddenCount && createSvg("g", { class: "expand", role: "button", tabindex: 0, onclick: () => actions.showNeighbourhood(variable, Infinity) },
        createSvg("title", {}, `${hiddenCount} more linked to ${node.name}: show its neighbourhood`),
        createSvg("rect", { x: width - 31, y: 4, width: 26, height: 16, rx: 8, fill: "#dce9f9" }),
        createSvg("text", { x: width - 18, y: 16, "text-anchor": "middle", "font-size": 11, fill: COLOURS.link }, `+${hiddenCount}`)),
      ...this.rows.map(({ element }) => element));
  }

  /** Display `answer`, with ticks at `baselineAnswer`. `assignment` is the node's evidence. Each may be undefined. */
  renderAnswer(answer, baselineAnswer, assignment) {
    const { node } = this, role = getRole(assignment), hasAlternatives = answer?.alternatives.length > 0;
    const answers = hasAlternatives ? answer.alternatives : answer ? [answer] : [];
    let summary = node.range && answer ? `mean ${answers.map((one) => formatExpectation(node, one.expectations[0])).join(" or ")}` : "";
    if (hasAlternatives && !summary) summary = "depends on a direction";
    if (node.range && answer?.intervals && !hasAlternatives) summary = `mean ${formatAnswer(node, answer, 0)}`;
    if (assignment) summary = `${assignment.isIntervention ? "set to" : "observed"} ${formatValue(node, assignment.value)}`;
    const captions = [[node.caption, summary], [node.caption, summary.replace(/ \(.*/, "")], [summary]].map((parts) => parts.filter(Boolean).join(" · "));
    const maxCaptionWidth = ((NODE.width - 2 * NODE.padding) * NODE.fontSize) / 11;
    this.caption.textContent = captions.find((text) => measureText(text) <= maxCaptionWidth) ?? shortenText(captions[1], maxCaptionWidth);
    this.caption.setAttribute("fill", ROLE_COLOURS[role]?.text ?? (hasAlternatives ? COLOURS.unsettled : COLOURS.muted));
    this.element.dataset.role = role;
    const colours = hasAlternatives ? COLOURS.alternatives : [ROLE_COLOURS[role]?.bar ?? COLOURS.bar];
    for (const row of this.rows) {
      const sumProbabilities = ({ probabilities }) => row.states.reduce((sum, state) => sum + probabilities[state], 0);
      const interval = !node.range && !hasAlternatives && row.states.length === 1 && answer?.intervals?.[row.states[0]];
      row.content.replaceChildren(...drawBar(row.label, answers.map(sumProbabilities), colours, interval, baselineAnswer && sumProbabilities(baselineAnswer)));
      row.element.setAttribute("aria-pressed", !node.range && row.states.includes(assignment?.value));
    }
  }
}

/** Return the contents of a row: a bar for each of `probabilities`, a line for `interval`, and a tick for `baselineProbability`. */
function drawBar(label, probabilities, colours, interval, baselineProbability) {
  const width = NODE.width - 2 * NODE.padding, height = NODE.rowHeight - 1.5, barHeight = height / probabilities.length;
  const valueText = probabilities.map(formatPercent).join(" or ");
  return [
    ...probabilities.map((probability, index) => createSvg("rect", { y: index * barHeight, width: width * probability, height: barHeight, fill: colours[index] })),
    interval && createSvg("rect", { class: "interval", x: width * interval[0], y: height - 2, width: width * (interval[1] - interval[0]), height: 2, fill: COLOURS.link }),
    baselineProbability !== undefined && createSvg("path", { class: "tick", d: `M${width * baselineProbability} ${height - 3}l2.5 4h-5z`, fill: COLOURS.text }),
    createSvg("text", { x: 4, y: 12 }, shortenText(label, width - 14 - measureText(valueText))),
    createSvg("text", { class: "value", x: width - 4, y: 12, "text-anchor": "end" }, valueText),
  ].filter(Boolean);
}

/** Return {svg, views, layout} for the `variables` of `graph`, laid out for `viewSize`. `views` maps a variable to its NodeView. */
function drawPicture(graph, variables, viewSize, actions) {
  const arcs = graph.arcs.filter(({ parent, child }) => variables.has(parent) && variables.has(child));
  const views = new Map([...variables].map((variable) => {
    const hiddenCount = listNeighbours(graph, variable).filter((neighbour) => !variables.has(neighbour)).length;
    return [variable, new NodeView(graph.nodes[variable], variable, hiddenCount, actions)];
  }));
  const layout = computeLayout(new Map([...views].map(([variable, { size }]) => [variable, size])), arcs, viewSize);
  for (const [variable, { element }] of views) element.setAttribute("transform", `translate(${layout.corners.get(variable)})`);
  const { width, height } = layout;
  const svg = createSvg("svg", { width, height, viewBox: `0 0 ${width} ${height}`, "font-family": FONT_FAMILY, "font-size": NODE.fontSize, fill: COLOURS.text },
    ...arcs.map((arc, index) => drawArc(arc, layout.routes[index], layout.along)), ...[...views.values()].map(({ element }) => element));
  return { svg, views, layout };
}

/** Return a copy of the picture `svg` on a white background, above the texts `captions` and the arc styles `legend`. */
function addCaptions(svg, captions, legend) {
  const width = Math.max(svg.width.baseVal.value, 560), top = svg.height.baseVal.value + 8;
  const lines = captions.flatMap((caption) => wrapText(caption, width - 28));
  const getBaseline = (index) => top + NODE.rowHeight * index + 6, height = getBaseline(lines.length + legend.length);
  return createSvg("svg", { width, height, viewBox: `0 0 ${width} ${height}`, "font-family": FONT_FAMILY, "font-size": NODE.fontSize, fill: COLOURS.text },
    createSvg("rect", { width, height, fill: "#fff" }), ...svg.cloneNode(true).children,
    ...lines.map((line, index) => createSvg("text", { x: 14, y: getBaseline(index) }, line)),
    ...legend.flatMap((style, index) => {
      const y = getBaseline(lines.length + index);
      return [drawArc(style, [[14, y - 4], [44, y - 4]], 0), createSvg("text", { x: 52, y }, style.tooltip)];
    }));
}
