// The texts of probabilities, means and scenarios. A `node` is an entry of the list that page_graph.py writes.

const MIN_RELIABLE_ESS = 5000;

/** Return `probability` as an integer percentage. Only 0 and 1, to within rounding error, give 0% and 100%. */
function formatPercent(probability) {
  if (probability > 0 && probability < 0.01) return "<1%";
  if (probability > 0.99 && probability < 1 - 1e-12) return ">99%";
  return `${Math.round(100 * probability)}%`;
}

/** Return the number of decimals that resolves a thousandth of the range of the continuous `node`. */
const countDecimals = ({ range: [lower, upper] }) => Math.min(Math.max(2 - Math.floor(Math.log10(upper - lower)), 0), 20);

/** Return `value` as a mean if `node` is continuous, or else as a probability. */
function formatExpectation(node, value) {
  if (!node.range) return formatPercent(value);
  const decimals = countDecimals(node), rounded = +value.toFixed(decimals) || 0;
  return rounded.toLocaleString("en", { useGrouping: "min2", minimumFractionDigits: decimals, maximumFractionDigits: decimals });
}

/** Return the 90% interval of `output` in `answer`, or "" if it has none. */
const formatInterval = (node, { intervals }, output) => intervals?.[output].map((bound) => formatExpectation(node, bound)).join(" to ") ?? "";

/** Return the expectation of `output` in `answer`, followed by its interval if it has one. */
const formatAnswer = (node, answer, output) =>
  formatExpectation(node, answer.expectations[output]) + (answer.intervals ? ` (${formatInterval(node, answer, output)})` : "");

const getOutputLabel = (node, output) => (node.range ? "mean" : node.labels[output]);
const formatValue = (node, value) => (node.range ? String(value) : node.labels[value]);

function describeEvidence(nodes, evidence) {
  const clauses = [...evidence].map(([variable, { value, isIntervention }]) =>
    `${nodes[variable].name} ${isIntervention ? "is set to" : "="} ${formatValue(nodes[variable], value)}`);
  return clauses.join("; ") || "no evidence";
}

/** Return the status line for `result`, which is null before the first estimate. */
function describeResult(nodes, result, evidence, isBusy) {
  if (!result) return "Computing…";
  if (evidence.size && isBusy && !result.answers.some(({ intervals }) => intervals))
    return [...evidence.values()].some(({ isIntervention }) => isIntervention)
      ? "Preliminary averages. Computing the intervals, and whether a direction matters…" : "Computing the intervals…";
  const unsettledCount = nodes.filter((_, variable) => result.answers[variable].alternatives.length).length;
  return [
    unsettledCount && `${unsettledCount} ${unsettledCount === 1 ? "variable has" : "variables have"} two answers, because the data does not settle a direction.`,
    isBusy ? "Refining…" : result.inverseEss > 1 / MIN_RELIABLE_ESS && "Few of the samples fit this evidence, so the answers are imprecise and the intervals may be too wide. bnsl query samples more precisely.",
  ].filter(Boolean).join(" ");
}
