// The answers for all variables under one scenario, as query.py gives them for one.
// The generators yield `undefined` wherever the caller may pause them.

const MAX_EXACT_CELLS = 3e7;
const MAX_EXACT_DRAW_CELLS = 1e5;
const MAX_SAMPLING_ROUNDS = 100;
const MAX_ROUNDS_BEFORE_INTERVALS = 8;
const MAX_TEMPERING_ROUNDS = 4;
const TARGET_INVERSE_ESS = 1 / 40000;
const SAMPLED_VALUES_PER_ROUND = 2e5;
const INTERVAL_LEVELS = [0.05, 0.95];
const DRAW_COUNTS = { minimum: 224, maximum: 1000, factorBudget: 2400, factorsPerBatch: 4500 };

/**
 * Yield increasingly precise results {answers, inverseEss, sampleRows} for `evidence`. inverseEss is the reciprocal of the effective
 * sample size, or 0 for exact inference. Under evidence, the later results have intervals and alternatives.
 */
function* estimateAnswers(ensemble, evidence) {
  const { members, variables } = ensemble;
  const trees = yield* getJunctionTrees(ensemble);
  const rng = new RandomGenerator(1);
  const samplers = members.map((network) => new MarginalSampler(network, variables, evidence, rng));
  const estimates = [];
  let inverseEss = trees ? 0 : 1, uncertainty = null, round = 0;
  const buildResult = () => ({
    answers: variables.map((variable, index) => summariseVariable(variable, index, estimates, evidence.has(index) ? null : uncertainty)),
    inverseEss,
    sampleRows: samplers[0].candidates.map(({ values }) => values),
  });
  function* sampleUntil(maxInverseEss, maxRounds) {
    const getMaxRounds = () => (samplers.some((sampler) => sampler.isDegenerate) ? MAX_TEMPERING_ROUNDS : maxRounds);
    for (; round < getMaxRounds() && inverseEss > maxInverseEss; round++) {
      for (const [member, sampler] of samplers.entries()) {
        yield* sampler.addSamples(Math.ceil(SAMPLED_VALUES_PER_ROUND / variables.length / members.length));
        estimates[member] = sampler.getEstimate();
      }
      inverseEss = computeMean(samplers.map((sampler) => sampler.inverseEss)) / members.length;
      yield buildResult();
    }
  }

  for (const tree of trees ?? []) {
    estimates.push({ probabilities: computeExactMarginals(tree, evidence) });
    yield estimates.length === members.length ? buildResult() : undefined;
  }
  if (evidence.size) {
    yield* sampleUntil(1 / (RETAINED_SAMPLE_COUNT * members.length), MAX_ROUNDS_BEFORE_INTERVALS);
    uncertainty = { changes: members.map(() => allocateChanges(variables, 0)), pairs: yield* listHypothesisPairs(ensemble, evidence) };
    // A large network draws in batches, so that its first intervals appear early.
    const totalDrawCount = Math.min(Math.max(DRAW_COUNTS.factorBudget / variables.length, DRAW_COUNTS.minimum), DRAW_COUNTS.maximum);
    const batchCount = Math.min(Math.ceil((totalDrawCount * variables.length) / DRAW_COUNTS.factorsPerBatch), Math.ceil(totalDrawCount / members.length / 4));
    const drawRng = new RandomGenerator(3);
    for (let batch = 0; batch < batchCount; batch++) {
      const changes = yield* drawChanges(trees, samplers, evidence, Math.ceil(totalDrawCount / members.length / batchCount), drawRng);
      uncertainty.changes = uncertainty.changes.map((byVariable, member) => byVariable.map((previous, variable) => [...previous, ...changes[member][variable]]));
      yield buildResult();
    }
  }
  yield* sampleUntil(TARGET_INVERSE_ESS, MAX_SAMPLING_ROUNDS);
}

/** Return the junction tree of each member, or null unless exact inference is feasible in all. */
function* getJunctionTrees(ensemble) {
  const { members, variables } = ensemble;
  if (variables.some((variable) => variable.is_continuous)) return null;
  const trees = (ensemble.junctionTrees ??= []);
  while (trees.length < members.length && trees.every(Boolean)) {
    trees.push(buildJunctionTree(members[trees.length], MAX_EXACT_CELLS / members.length));
    yield;
  }
  return trees.every(Boolean) ? trees : null;
}

/** Return, for each member, the changes that `drawCount` draws of its parameters make to its marginals. */
function* drawChanges(trees, samplers, evidence, drawCount, rng) {
  const { variables } = samplers[0];
  const changes = [];
  for (const [member, sampler] of samplers.entries()) {
    if (trees && trees[member].totalCellCount <= MAX_EXACT_DRAW_CELLS) {
      changes.push(yield* drawExactChanges(trees[member], variables, evidence, drawCount, rng));
      continue;
    }
    for (let round = 0; trees && round < MAX_TEMPERING_ROUNDS && !(sampler.inverseEss <= 1 / RETAINED_SAMPLE_COUNT); round++)
      yield* sampler.addSamples(2 * RETAINED_SAMPLE_COUNT);
    changes.push(yield* drawReweightedChanges(sampler, evidence, drawCount, rng));
  }
  return changes;
}

/** Return the quantile of `sorted` at `level`, with Weibull's plotting positions. */
function computeQuantile(sorted, level) {
  const position = Math.min(Math.max(level * (sorted.length + 1) - 1, 0), sorted.length - 1), lower = Math.floor(position);
  return sorted[lower] + (position - lower) * (sorted[Math.ceil(position)] - sorted[lower]);
}

/**
 * Return the answer {probabilities, expectations, intervals, standardDeviation, alternatives} for the variable at `index`.
 * `expectations` and `intervals` are those of the states, or of the mean. An alternative is an answer with a `hypothesis`.
 */
function summariseVariable(variable, index, estimates, uncertainty) {
  const byState = Array.from(estimates[0].probabilities[index], (_, state) => estimates.map(({ probabilities }) => probabilities[index][state]));
  const byOutput = variable.is_continuous ? [estimates.map(({ means }) => means[index])] : byState;
  const draws = uncertainty && byOutput.map((byMember, output) => byMember.map((expectation, member) => {
    const changes = uncertainty.changes[member][index], values = [];
    for (let k = output; k < changes.length; k += byOutput.length)
      values.push(variable.is_continuous ? expectation + changes[k] : Math.min(Math.max(expectation + changes[k], 0), 1));
    return values;
  }));
  const summariseMembers = (members) => {
    const selectMembers = (byMember) => members.map((member) => byMember[member]);
    const [probabilities, expectations] = [byState, byOutput].map((rows) => rows.map((byMember) => computeMean(selectMembers(byMember))));
    const intervals = draws && draws.map((byMember, output) => {
      const sorted = new Float64Array([].concat(...selectMembers(byMember))).sort();
      const [lower, upper] = INTERVAL_LEVELS.map((level) => computeQuantile(sorted, level));
      return [Math.min(lower, expectations[output]), Math.max(upper, expectations[output])];
    });
    return { probabilities, expectations, intervals };
  };
  const answer = summariseMembers([...estimates.keys()]);
  const variance = variable.is_continuous
    ? computeMean(estimates.map(({ meanSquares }) => meanSquares[index])) - answer.expectations[0] ** 2
    : Math.max(...answer.probabilities.map((probability) => probability * (1 - probability)));
  const standardDeviation = Math.sqrt(Math.max(variance, 0));
  const pair = uncertainty ? selectHypothesisPair(uncertainty.pairs[index], byOutput, draws, standardDeviation) : [];
  const alternatives = pair.map(({ description, members }) => ({ hypothesis: description, ...summariseMembers(members) }));
  return { ...answer, standardDeviation, alternatives };
}
