// The variation of the marginals over the posterior of the parameters, as in parameter_uncertainty.py, but for all variables at once.
// The result is changes[variable][draw * output count + output], where an output is a state's probability or the mean.

const countOutputs = ({ is_continuous, states }) => (is_continuous ? 1 : states.length);
const allocateChanges = (variables, drawCount) => variables.map((variable) => new Float64Array(drawCount * countOutputs(variable)));

/** Return the changes under `drawCount` draws, by exact inference on the junction tree `tree`. */
function* drawExactChanges(tree, variables, evidence, drawCount, rng) {
  const changes = allocateChanges(variables, drawCount);
  const fittedMarginals = computeExactMarginals(tree, evidence);
  for (let draw = 0; draw < drawCount; draw++) {
    const distributions = tree.network.distributions.map((distribution) => distribution.sampleParameters(rng));
    computeExactMarginals({ ...tree, network: { ...tree.network, distributions } }, evidence).forEach((marginal, variable) =>
      changes[variable].set(marginal.map((probability, state) => probability - fittedMarginals[variable][state] || 0), draw * marginal.length));
    yield;
  }
  return changes;
}

/** Return the changes under `drawCount` draws, by reweighting the samples of `sampler` for one factor at a time. */
function* drawReweightedChanges(sampler, evidence, drawCount, rng) {
  const { network, variables } = sampler;
  const samples = sampler.getRetainedSamples();
  const changes = allocateChanges(variables, drawCount);
  const targetsByFactor = variables.map(() => []);
  for (const target of variables.keys()) {
    if (evidence.has(target)) continue;
    const column = centreColumn(samples, target, variables[target]);
    for (const child of listRelevantFactors(sampler, evidence, target)) targetsByFactor[child].push({ target, column });
    yield;
  }
  for (const [child, targets] of targetsByFactor.entries()) {
    if (!targets.length) continue;
    const differences = yield* drawWeightDifferences(network, child, samples, drawCount, rng);
    for (const { target, column } of targets) addFactorChanges(changes[target], differences, column);
    yield;
  }
  return changes;
}

/** Return the variables whose distributions affect `target`: those that are neither barren nor d-separated from it. */
function listRelevantFactors({ network, order }, evidence, target) {
  const isAncestral = order.map((_, variable) => variable === target || evidence.has(variable));
  const candidates = [];
  for (const child of [...order].reverse()) {
    if (!isAncestral[child] || evidence.get(child)?.isIntervention) continue;
    candidates.push(child);
    for (const parent of network.parents[child]) isAncestral[parent] = true;
  }
  const component = new Set([target]), factors = new Set();
  for (let previousSize = -1; factors.size > previousSize; candidates.reverse()) {
    previousSize = factors.size;
    for (const child of candidates) {
      if (factors.has(child) || !(component.has(child) || network.parents[child].some((parent) => component.has(parent)))) continue;
      factors.add(child);
      for (const variable of [child, ...network.parents[child]]) if (!evidence.has(variable)) component.add(variable);
    }
  }
  return factors;
}

/** Return, for each sample, the output of `target` that it counts for, its amount, and its squared deviation from the mean. */
function centreColumn({ rows, weights }, target, variable) {
  const outputs = Int32Array.from(rows, (row) => (variable.is_continuous ? 0 : row[target]));
  const amounts = Float64Array.from(rows, (row) => (variable.is_continuous ? row[target] : 1));
  const means = new Float64Array(countOutputs(variable));
  weights.forEach((weight, sample) => (means[outputs[sample]] += weight * amounts[sample]));
  const sumOfSquares = means.reduce((sum, mean) => sum + mean ** 2, 0);
  const squaredDeviations = amounts.map((amount, sample) =>
    variable.is_continuous ? (amount - means[0]) ** 2 : 1 - 2 * means[outputs[sample]] + sumOfSquares);
  return { outputs, amounts, squaredDeviations };
}

/** Return {byDraw, squares}: the change in each sample's weight under each draw of the factor of `child`, and its sum of squares. */
function* drawWeightDifferences(network, child, { rows, weights }, drawCount, rng) {
  const parentRows = rows.map((row) => {
    const parents = new Float64Array(network.parents[child].length);
    for (let k = 0; k < parents.length; k++) parents[k] = row[network.parents[child][k]];
    return parents;
  });
  const fittedLogDensities = computeLogDensities(network.distributions[child], child, rows, parentRows);
  const byDraw = [], squares = new Float64Array(rows.length);
  while (byDraw.length < drawCount) {
    const differences = computeLogDensities(network.distributions[child].sampleParameters(rng), child, rows, parentRows);
    convertToWeightDifferences(differences, fittedLogDensities, weights, squares);
    byDraw.push(differences);
    yield;
  }
  return { byDraw, squares };
}

function computeLogDensities(distribution, child, rows, parentRows) {
  const logDensities = new Float64Array(rows.length);
  for (let sample = 0; sample < rows.length; sample++) logDensities[sample] = distribution.computeLogDensity(rows[sample][child], parentRows[sample]);
  return logDensities;
}

/** Overwrite the log densities `values` with the changes that they make to `weights`, and add their squares to `squares`. */
function convertToWeightDifferences(values, fittedLogDensities, weights, squares) {
  let maximum = -Infinity, total = 0;
  for (let k = 0; k < values.length; k++) if ((values[k] -= fittedLogDensities[k]) > maximum) maximum = values[k];
  for (let k = 0; k < values.length; k++) total += values[k] = weights[k] * Math.exp(values[k] - maximum) || 0;
  for (let k = 0; k < values.length; k++) {
    values[k] = values[k] / total - weights[k] || 0;
    squares[k] += values[k] * values[k];
  }
}

/** Add one factor's changes to `changes`, scaled to the part of their variance that is not sampling error. */
function addFactorChanges(changes, { byDraw, squares }, { outputs, amounts, squaredDeviations }) {
  const factorChanges = new Float64Array(changes.length), outputCount = changes.length / byDraw.length;
  for (let draw = 0; draw < byDraw.length; draw++) {
    const differences = byDraw[draw], start = draw * outputCount;
    for (let sample = 0; sample < outputs.length; sample++) factorChanges[start + outputs[sample]] += differences[sample] * amounts[sample];
  }
  let errorSquares = 0, totalSquares = 1e-300;
  for (let sample = 0; sample < outputs.length; sample++) errorSquares += squares[sample] * squaredDeviations[sample];
  for (let k = 0; k < changes.length; k++) totalSquares += factorChanges[k] * factorChanges[k];
  const scale = Math.sqrt(Math.max(1 - errorSquares / totalSquares, 0));
  for (let k = 0; k < changes.length; k++) changes[k] += scale * factorChanges[k];
}
