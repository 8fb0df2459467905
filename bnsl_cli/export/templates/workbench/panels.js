// The HTML around the picture: the list of evidence, the selected variable's answer, and the comparison with the baseline.

const MAX_COMPARISON_ROWS = 10;
const MIN_STANDARDISED_CHANGE = 0.03;

const createLinkButton = (text, onclick) => createHtml("button", { class: "link", onclick }, text);
const createTable = (headings, rows, attributes = {}) =>
  createHtml("table", attributes, createHtml("thead", {}, createHtml("tr", {}, ...headings)), createHtml("tbody", {}, ...rows));

/** Return a chip for each entry of `evidence`, with controls that switch its role and remove it. */
function createEvidenceChips(nodes, evidence, actions) {
  if (!evidence.size) return [createHtml("span", { class: "muted" }, "Nothing is observed or set.")];
  return [...evidence].map(([variable, assignment]) => {
    const node = nodes[variable];
    const onchange = ({ target }) => actions.setEvidence(variable, assignment.value, target.value === "intervened");
    const roleSelect = createHtml("select", { "aria-label": `Role of ${node.name}`, onchange },
      createHtml("option", { value: "observed" }, "Observe"), node.kind !== "past" && createHtml("option", { value: "intervened" }, "Set"));
    roleSelect.value = getRole(assignment);
    return createHtml("span", { class: "chip", "data-role": getRole(assignment) }, roleSelect,
      createHtml("button", { onclick: () => actions.goToVariable(variable) }, `${node.name} = ${formatValue(node, assignment.value)}`),
      createHtml("button", { class: "controls", "aria-label": `Remove ${node.name}`, onclick: () => actions.removeEvidence(variable) }, "×"));
  });
}

/** The answer for the selected variable. Its buttons outlive the updates, so that a click during inference is not lost. */
class AnswerPanel {
  constructor(node, variable, actions) {
    this.node = node;
    this.buttons = node.range ? [] : node.labels.map((label, state) => createLinkButton(label, () => actions.toggleState(variable, state)));
    this.table = this.createAnswerTable(this.buttons);
    this.alternatives = createHtml("div", { id: "alternatives" });
    this.elements = [
      createHtml("p", {}, createLinkButton("Show its neighbourhood", () => actions.showNeighbourhood(variable)), " · ", createHtml("a", { href: `#${node.anchor}` }, "Details")),
      this.table, this.alternatives];
  }

  createAnswerTable(labels) {
    const headings = [createHtml("th", {}), createHtml("th", { class: "number answer-value" }, "Answer"), createHtml("th", { class: "number answer-interval" }, "90% interval")];
    return createTable(headings, (this.node.range ? ["mean"] : labels).map((label) => createHtml("tr", {},
      createHtml("td", {}, label), createHtml("td", { class: "number answer-value" }), createHtml("td", { class: "number answer-interval muted" }))));
  }

  fillAnswerTable(table, answer) {
    [...table.tBodies[0].rows].forEach(({ cells, dataset }, output) => {
      cells[1].textContent = answer ? formatExpectation(this.node, answer.expectations[output]) : "";
      cells[2].textContent = answer ? formatInterval(this.node, answer, output) : "";
      dataset.numbers = answer ? [answer.expectations[output], ...(answer.intervals?.[output] ?? [])] : "";
    });
    return table;
  }

  /** Display `answer` and its alternatives. `assignment` is the variable's evidence. Each may be undefined. */
  renderAnswer(answer, assignment) {
    this.fillAnswerTable(this.table, answer);
    this.buttons.forEach((button, state) => button.setAttribute("aria-pressed", assignment?.value === state));
    const blocks = (answer?.alternatives ?? []).map((alternative, index) => createHtml("div", { class: "alternative" },
      createHtml("h4", { style: `border-left: 12px solid ${COLOURS.alternatives[index]}; padding-left: 6px` }, `If ${alternative.hypothesis}`),
      this.fillAnswerTable(this.createAnswerTable(this.node.labels), alternative)));
    if (blocks.length) blocks.unshift(createHtml("p", { class: "unsettled" }, "That is an average. The data does not settle which of these holds:"));
    this.alternatives.replaceChildren(...blocks);
  }
}

/** Return {variable, output, size} for the output of `answer` that is furthest from `baselineAnswer`, in standard deviations. */
function findLargestChange(variable, answer, baselineAnswer) {
  const changes = answer.expectations.map((_, output) => Math.max(...[answer, ...answer.alternatives].map(({ expectations }) =>
    Math.abs(expectations[output] - baselineAnswer.expectations[output]))));
  // Of two states, which change equally, the second is reported: it is usually "yes".
  const output = changes.length === 2 ? 1 : changes.indexOf(Math.max(...changes));
  return { variable, output, size: changes[output] / Math.max(answer.standardDeviation, baselineAnswer.standardDeviation) || 0 };
}

/** Return a cell with the value of `output` in `answer`, or in each of its alternatives. */
function createAnswerCell(node, answer, output) {
  if (!answer.alternatives.length) return createHtml("td", {}, formatAnswer(node, answer, output));
  return createHtml("td", { class: "unsettled" }, ...answer.alternatives.map((alternative) =>
    createHtml("div", {}, `${formatAnswer(node, alternative, output)} if ${alternative.hypothesis}`)));
}

/** Return the elements of a table of the variables that differ most between two scenarios, and of all that have alternatives. */
function createComparison(nodes, { evidence, baseline }, answers, baselineAnswers, actions) {
  const hasAlternatives = (variable) => answers[variable].alternatives.length + baselineAnswers[variable].alternatives.length > 0;
  const rows = [...nodes.keys()].filter((variable) => !evidence.has(variable))
    .map((variable) => findLargestChange(variable, answers[variable], baselineAnswers[variable]))
    .sort((first, second) => second.size - first.size)
    .filter(({ variable, size }, rank) => hasAlternatives(variable) || (rank < MAX_COMPARISON_ROWS && size > MIN_STANDARDISED_CHANGE))
    .map(({ variable, output }) => {
      const node = nodes[variable], difference = answers[variable].expectations[output] - baselineAnswers[variable].expectations[output];
      const magnitude = node.range ? formatExpectation(node, Math.abs(difference)) : `${Math.abs(100 * difference).toFixed(1)} points`;
      return createHtml("tr", {},
        createHtml("td", {}, createLinkButton(node.name, () => actions.goToVariable(variable)), `: ${getOutputLabel(node, output)}`),
        createAnswerCell(node, baselineAnswers[variable], output), createAnswerCell(node, answers[variable], output),
        createHtml("td", { class: "number" }, hasAlternatives(variable) ? "unsettled" : `${difference < 0 ? "−" : "+"}${magnitude}`));
    });
  const table = createTable(["Variable", "Baseline", "This scenario", "Change"].map((heading) => createHtml("th", {}, heading)), rows, { class: "stackable" });
  labelCells(table);
  return [
    createHtml("h3", {}, "The largest changes"),
    createHtml("p", {}, `Baseline: ${describeEvidence(nodes, baseline)}. This scenario: ${describeEvidence(nodes, evidence)}. Brackets hold 90% intervals.`),
    rows.length ? table : createHtml("p", {}, "No other variable changes noticeably."),
  ];
}
