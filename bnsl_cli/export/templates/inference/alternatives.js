// The pair of arc directions, if any, on which the result of an intervention depends, as in alternatives.py.
// A hypothesis is {description, members}, with the indices of the members in which it holds.

const MIN_STANDARDISED_DIFFERENCE = 0.05;
const MIN_EXPLAINED_VARIANCE_FRACTION = 0.4;

function computeMean(values) {
  return values.reduce((sum, value) => sum + value, 0) / values.length;
}

function computeVariance(values) {
  const mean = computeMean(values);
  return computeMean(values.map((value) => (value - mean) ** 2));
}

/** Return the set of the nodes that can be reached from `start`, where listSuccessors(node) gives the next ones. */
function findReachable(start, listSuccessors) {
  const reached = new Set([start]);
  for (const node of reached) for (const successor of listSuccessors(node)) reached.add(successor);
  return reached;
}

/** Return pairs[target]: the pairs of exclusive hypotheses about the intervened variables, each with some members. */
function* listHypothesisPairs({ members, variables }, evidence) {
  const pairs = variables.map(() => []);
  const causes = [...variables.keys()].filter((variable) => evidence.get(variable)?.isIntervention);
  if (!causes.length) return pairs;
  const children = members.map(({ parents }) => {
    const childSets = variables.map(() => new Set());
    parents.forEach((parentIndices, child) => parentIndices.forEach((parent) => childSets[parent].add(child)));
    return childSets;
  });
  const buildHypothesis = (description, predicate) => ({ description, members: [...members.keys()].filter(predicate) });
  const buildArcHypothesis = (parent, child) =>
    buildHypothesis(`${variables[parent].name} causes ${variables[child].name}`, (member) => children[member][parent].has(child));
  const hasMembers = (pair) => pair.every((hypothesis) => hypothesis.members.length);
  for (const cause of causes) {
    const descendants = children.map((childSets) => findReachable(cause, (node) => childSets[node]));
    const arcPairs = variables.map((_, other) => [buildArcHypothesis(cause, other), buildArcHypothesis(other, cause)]).filter(hasMembers);
    for (const [target, { name }] of variables.entries()) {
      const causal = buildHypothesis(`${variables[cause].name} is a cause of ${name}`, (member) => descendants[member].has(target));
      // A member that lacks a causal path only because it lacks an edge shows no other direction.
      const hasEdges = (member) => findReachable(cause, (node) => [...children[member][node], ...members[member].parents[node]]
        .filter((other) => causal.members.some((causalMember) => children[causalMember][node].has(other)))).has(target);
      const nonCausal = buildHypothesis(`${variables[cause].name} is no cause of ${name}`, (member) => !descendants[member].has(target) && hasEdges(member));
      pairs[target].push(...[[causal, nonCausal]].filter(hasMembers), ...arcPairs);
      yield;
    }
  }
  return pairs;
}

/**
 * Return the one of `pairs` that explains the most variance of expectations[output][member], or [] if the members agree to within
 * the spread of draws[output][member][draw]. `standardDeviation` is that of the variable.
 */
function selectHypothesisPair(pairs, expectations, draws, standardDeviation) {
  if (!pairs.length) return [];
  const minDifferences = draws.map((byMember) =>
    Math.max(MIN_STANDARDISED_DIFFERENCE * standardDeviation, Math.sqrt(computeMean(byMember.map(computeVariance)))));
  let bestPair = [];
  let bestVariance = MIN_EXPLAINED_VARIANCE_FRACTION * expectations.reduce((sum, byMember) => sum + computeVariance(byMember), 0);
  for (const pair of pairs) {
    const [first, second] = pair.map((hypothesis) => hypothesis.members);
    const differences = expectations.map((byMember) =>
      computeMean(first.map((member) => byMember[member])) - computeMean(second.map((member) => byMember[member])));
    const squaredDistance = differences.reduce((sum, difference) => sum + difference ** 2, 0);
    const explainedVariance = (squaredDistance * first.length * second.length) / (first.length + second.length) / expectations[0].length;
    if (differences.some((difference, output) => Math.abs(difference) > minDifferences[output]) && explainedVariance > 1.05 * bestVariance)
      [bestPair, bestVariance] = [pair, explainedVariance];
  }
  return bestPair;
}
