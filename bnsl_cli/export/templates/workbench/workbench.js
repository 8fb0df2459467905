// The state of the workbench, and the actions that change it.

const MAX_NODES_FOR_WHOLE_VIEW = 16;
const MAX_NEIGHBOURS = 11;
const BAR_LEGEND = "A triangle marks the baseline, and a line under a bar is its 90% interval.";

class Workbench {
  evidence = new Map();
  baseline = new Map();
  queries = [];
  /** A message {text, isError} that replaces the status until the scenario changes. */
  notice = null;

  constructor(graph) {
    Object.assign(this, { graph, nodes: graph.nodes, viewport: new Viewport(getElement("canvas")) });
    const degrees = this.nodes.map((node, variable) => (node.kind === "past" ? -1 : listNeighbours(graph, variable).length));
    this.selectVariable(graph.target ?? degrees.indexOf(Math.max(...degrees)));
    // An earlier value without arcs is drawn only on request.
    const variables = [...this.nodes.keys()].filter((variable) => degrees[variable] >= 0 || listNeighbours(graph, variable).length);
    this.isSmall = variables.length <= MAX_NODES_FOR_WHOLE_VIEW;
    if (this.isSmall) this.showVariables(variables);
    else this.showNeighbourhood(this.selected);
    this.attachControls();
    this.renderScenario();
    this.applyFragment();
  }

  async loadModel(packedText) {
    try {
      this.scheduler = new QueryScheduler(await readEnsemble(packedText), () => this.renderAnswers());
    } catch (error) {
      return this.showNotice(`This browser could not read the model: ${error.message}`, true);
    }
    this.renderScenario();
  }

  attachControls() {
    const clickHandlers = {
      clear: () => this.changeScenario({ evidence: new Map() }),
      pin: () => this.changeScenario({ baseline: new Map(this.baseline.size ? [] : this.evidence) }),
      "copy-link": () => this.copyLink(),
      "save-scenario-svg": () => downloadBlob(createSvgBlob(this.createCaptionedPicture()), "scenario.svg"),
      "save-scenario-png": () => downloadPng(this.createCaptionedPicture(), "scenario.png"),
      "toggle-scope": () => (this.isWholeView ? this.showNeighbourhood(this.selected) : this.showVariables(this.nodes.keys(), 0)),
      "zoom-in": () => this.viewport.zoomBy(VIEW.zoomStep),
      "zoom-out": () => this.viewport.zoomBy(1 / VIEW.zoomStep),
      "zoom-fit": () => this.viewport.fitContent(),
    };
    for (const [id, handler] of Object.entries(clickHandlers)) getElement(id).onclick = handler;
    getElement("number-form").onsubmit = (event) => {
      event.preventDefault();
      this.applyNumber(getElement("number").value);
    };
    addEventListener("hashchange", () => this.applyFragment());
    attachSearch(this.nodes.map(({ name }) => name), (variable) => this.goToVariable(variable));
    getElement("picture-legend").append(...this.graph.legend.map((style) =>
      createHtml("span", {}, createSvg("svg", { width: 34, height: 10 }, drawArc(style, [[0, 5], [30, 5]], 0)), style.tooltip)),
    createHtml("span", {}, BAR_LEGEND), createHtml("span", { class: "controls" }, "Drag to pan. Pinch, or click the picture and scroll, to zoom."));
  }

  get isWholeView() {
    return this.picture.views.size === this.nodes.length;
  }

  /** Draw `variables`, at `minScale` or more around the selected one. */
  showVariables(variables, minScale = VIEW.minReadableScale) {
    const { viewport } = this, hadFocus = viewport.element.contains(document.activeElement);
    this.picture = drawPicture(this.graph, new Set(variables), viewport.size, this);
    viewport.element.replaceChildren(this.picture.svg);
    viewport.contentSize = [this.picture.layout.width, this.picture.layout.height];
    if (hadFocus) viewport.element.focus({ preventScroll: true });
    this.centreSelected(minScale);
    getElement("toggle-scope").textContent = this.isWholeView ? "Show one neighbourhood" : `${this.picture.views.size} of ${this.nodes.length} variables: show all`;
    this.renderAnswers();
  }

  centreSelected(minScale) {
    const corner = this.picture.layout.corners.get(this.selected), { size } = this.picture.views.get(this.selected);
    this.viewport.fitContent(minScale, corner.map((value, axis) => value + size[axis] / 2));
  }

  /** Draw `variable` with its `maxCount` surest neighbours, and with the variables that have evidence. */
  showNeighbourhood(variable, maxCount = MAX_NEIGHBOURS) {
    this.selectVariable(variable);
    const variables = new Set([variable, ...listNeighbours(this.graph, variable).slice(0, maxCount)]);
    // A variable with few neighbours is drawn with some of theirs.
    for (const neighbour of [...variables].flatMap((member) => listNeighbours(this.graph, member)))
      if (variables.size < MAX_NEIGHBOURS / 2) variables.add(neighbour);
    this.showVariables([...variables, ...this.evidence.keys()]);
  }

  /** Select `variable`, and bring it into view in the picture, and the picture into view on the page. */
  goToVariable(variable) {
    const requiredVariables = [variable, ...this.evidence.keys()], { views } = this.picture;
    this.selectVariable(variable);
    if (!this.isSmall && !this.isWholeView) this.showNeighbourhood(variable);
    else if (requiredVariables.every((required) => views.has(required))) this.centreSelected(VIEW.minReadableScale);
    else this.showVariables([...views.keys(), ...requiredVariables]);
    getElement("workbench").scrollIntoView({ block: "start" });
  }

  selectVariable(variable) {
    if (variable === this.selected) return;
    const node = this.nodes[variable];
    this.selected = variable;
    this.answerPanel = new AnswerPanel(node, variable, this);
    getElement("inspector-name").replaceChildren(node.name, createHtml("span", { class: "muted" }, node.caption && ` (${node.caption})`));
    getElement("inspector-answer").replaceChildren(...this.answerPanel.elements);
    this.renderNumberField();
    if (this.picture) this.renderAnswers();
  }

  /** Give `variable` the evidence `value`, by default in the role that the toolbar has selected. */
  setEvidence(variable, value, isIntervention = this.isSetRole(variable)) {
    if (this.nodes[variable].range) this.selectVariable(variable);
    this.changeScenario({ evidence: new Map(this.evidence).set(variable, { value, isIntervention }) });
  }

  removeEvidence(variable) {
    this.changeScenario({ evidence: new Map([...this.evidence].filter(([other]) => other !== variable)) });
  }

  isSetRole(variable) {
    return document.querySelector("[name=role]:checked").value === "intervened" && this.nodes[variable].kind !== "past";
  }

  /** Choose `state`, or a typical number in that bin of a continuous variable. If it is already chosen, remove the evidence. */
  toggleState(variable, state) {
    const node = this.nodes[variable], assignment = this.evidence.get(variable);
    const isChosen = assignment && (node.range ? bisectRight(node.cuts, assignment.value) : assignment.value) === state;
    if (isChosen && assignment.isIntervention === this.isSetRole(variable)) this.removeEvidence(variable);
    else if (isChosen) this.setEvidence(variable, assignment.value);
    else this.setEvidence(variable, node.range ? chooseTypicalValue(node, state, this.queries[2]?.result?.sampleRows.map((row) => row[variable]) ?? []) : state);
  }

  applyNumber(text) {
    try {
      if (text.trim()) this.setEvidence(this.selected, parseNumber(this.nodes[this.selected], text));
      else this.removeEvidence(this.selected);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      getElement("number").setAttribute("aria-invalid", true);
      getElement("number-message").textContent = error.message;
    }
  }

  /** Replace the `evidence` or the `baseline` by those in `changes`, and record the scenario in the address. */
  changeScenario(changes) {
    Object.assign(this, changes, { notice: null });
    history.replaceState(null, "", this.evidence.size + this.baseline.size ? formatFragment(this.nodes, this) : location.href.split("#")[0]);
    this.renderNumberField();
    this.renderScenario();
  }

  applyFragment() {
    if (!location.hash.startsWith(FRAGMENT_PREFIX)) return;
    try {
      const { selected, ...scenario } = parseFragment(this.nodes, location.hash);
      this.selectVariable(selected ?? [...scenario.evidence.keys()][0] ?? this.selected);
      this.changeScenario(scenario);
      this.goToVariable(this.selected);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      this.showNotice(`The link's scenario was not applied. ${error.message}`, true);
      getElement("workbench").scrollIntoView({ block: "start" });
    }
  }

  async copyLink() {
    history.replaceState(null, "", formatFragment(this.nodes, this));
    try {
      await navigator.clipboard.writeText(location.href);
      this.showNotice("The link is copied. Its part from # onwards works with any copy of this file.");
    } catch {
      this.showNotice("The link is in the address bar: copy it from there.");
    }
  }

  showNotice(text, isError = false) {
    this.notice = { text, isError };
    this.renderAnswers();
  }

  createCaptionedPicture() {
    const answers = this.queries[0]?.result?.answers;
    const hypotheses = [...this.picture.views.keys()].filter((variable) => answers?.[variable].alternatives.length).map((variable) =>
      `${this.nodes[variable].name}: the first answer holds if ${answers[variable].alternatives.map(({ hypothesis }) => hypothesis).join(", and the second if ")}.`);
    const scenario = `Scenario: ${describeEvidence(this.nodes, this.evidence)}. Baseline: ${describeEvidence(this.nodes, this.baseline)}.`;
    const progress = this.queries[0]?.isDone ? [] : ["These results are preliminary."];
    return addCaptions(this.picture.svg, [scenario, ...progress, ...hypotheses, BAR_LEGEND], this.graph.legend);
  }

  renderNumberField() {
    const { name, range } = this.nodes[this.selected], input = getElement("number");
    getElement("number-form").hidden = !range;
    if (!range) return;
    input.value = this.evidence.get(this.selected)?.value ?? "";
    populateElement(input, { "aria-label": `Value of ${name}`, "aria-invalid": false }, []);
    getElement("number-message").textContent = `Type a number from ${range.map((bound) => +bound.toPrecision(10)).join(" to ")}.`;
  }

  /** Display the evidence, and start inference for it, for the baseline and for no evidence. */
  renderScenario() {
    getElement("evidence-list").replaceChildren(...createEvidenceChips(this.nodes, this.evidence, this));
    getElement("clear").disabled = !this.evidence.size;
    getElement("pin").disabled = !this.evidence.size && !this.baseline.size;
    getElement("pin").textContent = this.baseline.size ? "Unpin" : "Pin to compare";
    this.queries = this.scheduler?.activateQueries([this.evidence, this.baseline, new Map()]) ?? [];
    this.renderAnswers();
  }

  renderAnswers() {
    const [answers, baselineAnswers] = this.queries.map(({ result }) => result?.answers);
    const isCompared = this.queries[0] !== this.queries[1] && answers && baselineAnswers;
    const isBusy = !answers || this.queries.some(({ isDone }) => !isDone);
    for (const [variable, view] of this.picture.views) {
      view.renderAnswer(answers?.[variable], isCompared ? baselineAnswers[variable] : undefined, this.evidence.get(variable));
      view.element.classList.toggle("is-selected", variable === this.selected);
    }
    this.answerPanel.renderAnswer(answers?.[this.selected], this.evidence.get(this.selected));
    // The table is sorted by the results, so it waits for the final ones: its rows must not move under the pointer.
    getElement("comparison").replaceChildren(...(isCompared && !isBusy ? createComparison(this.nodes, this, answers, baselineAnswers, this) : []));
    const isUnsettled = answers?.some(({ alternatives }) => alternatives.length);
    getElement("status").textContent = this.notice?.text ?? describeResult(this.nodes, this.queries[0]?.result, this.evidence, isBusy);
    getElement("status").className = this.notice?.isError ? "has-error" : isUnsettled ? "unsettled" : "muted";
    getElement("workbench").setAttribute("aria-busy", isBusy);
  }
}

const workbench = new Workbench(JSON.parse(getElement("graph").textContent));
workbench.loadModel(getElement("model").textContent);
