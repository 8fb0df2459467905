// Reading and writing evidence: typed numbers, and the URL fragment of a shared scenario.
// `evidence` maps a variable's index to {value, isIntervention}.

const FRAGMENT_PREFIX = "#scenario=";

/** An invalid input, with a message for the user. */
class InputError extends Error {}

/** Return `number`, or throw InputError if it is outside the training range of `node`. */
function requireInRange({ name, range: [lower, upper] }, number) {
  if (number >= lower && number <= upper) return number;
  throw new InputError(`${number} is outside the range of ${name} in the data, ${lower} to ${upper}.`);
}

/** Return the number in `text`, whose decimal mark is a point or a comma. Throw InputError if it is invalid or ambiguous. */
function parseNumber(node, text) {
  const literal = text.trim().replace("−", "-");
  if (/^[+-]?[1-9]\d{0,2},\d{3}$/.test(literal))
    throw new InputError(`${literal} is ambiguous. Type ${literal.replace(",", "")} or ${literal.replace(",", ".")}.`);
  if (!/^[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?$/i.test(literal))
    throw new InputError("Type a number without thousands separators, such as 27.5 or 27,5.");
  return requireInRange(node, Number(literal.replace(",", ".")));
}

/** Return {given, do}, which map names to states or numbers, as the arguments of a query do. */
function encodeEvidence(nodes, evidence) {
  const encodeRole = (isIntervention) => Object.fromEntries([...evidence]
    .filter(([, assignment]) => assignment.isIntervention === isIntervention)
    .map(([variable, { value }]) => [nodes[variable].name, nodes[variable].range ? value : nodes[variable].labels[value]]));
  return { given: encodeRole(false), do: encodeRole(true) };
}

function requireObject(value, description) {
  if (value === null || typeof value !== "object" || Array.isArray(value)) throw new InputError(`${description} is not a JSON object.`);
  return value;
}

function getVariableIndex(nodes, name) {
  const variable = nodes.findIndex((node) => node.name === name);
  if (variable < 0) throw new InputError(`This network has no variable ${JSON.stringify(name)}.`);
  return variable;
}

/** Return the evidence that `encodeEvidence` gives as `record`, or throw InputError. */
function decodeEvidence(nodes, record) {
  const evidence = new Map();
  for (const role of ["given", "do"])
    for (const [name, rawValue] of Object.entries(requireObject(record[role] ?? {}, `"${role}"`))) {
      const variable = getVariableIndex(nodes, name), node = nodes[variable];
      if (evidence.has(variable)) throw new InputError(`${name} is both observed and set.`);
      if (role === "do" && node.kind === "past") throw new InputError(`${name} can only be observed on this page.`);
      if (node.range ? typeof rawValue !== "number" : !node.labels.includes(rawValue))
        throw new InputError(`${JSON.stringify(rawValue)} is not a value of ${name}.`);
      evidence.set(variable, { value: node.range ? requireInRange(node, rawValue) : node.labels.indexOf(rawValue), isIntervention: role === "do" });
    }
  return evidence;
}

/** Return the URL fragment for `evidence`, the `baseline` evidence that it is compared with, and the `selected` variable. */
function formatFragment(nodes, { evidence, baseline, selected }) {
  const record = { ...encodeEvidence(nodes, evidence), show: nodes[selected].name };
  if (baseline.size) record.baseline = encodeEvidence(nodes, baseline);
  return FRAGMENT_PREFIX + encodeURIComponent(JSON.stringify(record));
}

/** Return the argument of `formatFragment` that gives `fragment`, or throw InputError. `selected` may be null. */
function parseFragment(nodes, fragment) {
  let record;
  try {
    record = JSON.parse(decodeURIComponent(fragment.slice(FRAGMENT_PREFIX.length)));
  } catch {
    throw new InputError("It is incomplete or damaged.");
  }
  return {
    evidence: decodeEvidence(nodes, requireObject(record, "The scenario")),
    baseline: decodeEvidence(nodes, requireObject(record.baseline ?? {}, '"baseline"')),
    selected: record.show === undefined ? null : getVariableIndex(nodes, record.show),
  };
}

/** Return a round number in the bin `bin` of the continuous `node`: the median of the `samples` in it, or else its midpoint. */
function chooseTypicalValue(node, bin, samples) {
  const bounds = [node.range[0], ...node.cuts, node.range[1]];
  const isInBin = (value) => bisectRight(node.cuts, value) === bin && value >= bounds[0] && value <= bounds.at(-1);
  const sorted = Float64Array.from(samples.filter(isInBin)).sort();
  const value = sorted[sorted.length >> 1] ?? (bounds[bin] + bounds[bin + 1]) / 2;
  return [Math.max(countDecimals(node) - 1, 0), countDecimals(node)].map((decimals) => +value.toFixed(decimals)).find(isInBin) ?? value;
}
