// Sampled marginals of one network. `evidence` maps a variable's index to {value, isIntervention}.
const MIN_EFFECTIVE_SAMPLE_SIZE = 6;
const RETAINED_SAMPLE_COUNT = 800;
const TEMPERING_SETTINGS = { minParticleCount: 100, particlesPerDimension: 8, essFraction: 0.5, movesPerDimension: 2, maxMoveCount: 40, maxStepCount: 60 };

/** Accumulates weighted samples, which are functions of one standard normal number for each variable. */
class MarginalSampler {
  constructor(network, variables, evidence, rng) {
    Object.assign(this, { network, variables, rng, order: [], retentionRng: new RandomGenerator(2) });
    this.evidence = variables.map((_, variable) => evidence.get(variable));
    this.values = new Float64Array(variables.length);
    this.parents = new Float64Array(variables.length);
    const visited = new Set();
    const appendAfterParents = (child) => {
      if (visited.has(child)) return;
      visited.add(child);
      network.parents[child].forEach(appendAfterParents);
      this.order.push(child);
    };
    variables.forEach((_, variable) => appendAfterParents(variable));

    // Only the unobserved ancestors of observed variables affect the likelihood.
    const relevant = new Set(this.order.filter((child) => this.evidence[child]?.isIntervention === false));
    for (const child of [...this.order].reverse())
      if (relevant.has(child) && !this.evidence[child]?.isIntervention) network.parents[child].forEach((parent) => relevant.add(parent));
    this.relevantOrder = this.order.filter((child) => relevant.has(child));
    this.temperedVariables = this.relevantOrder.filter((child) => !this.evidence[child]);
    this.clearSamples();
  }

  clearSamples() {
    Object.assign(this, { totalWeight: 0, squaredWeights: 0, logScale: -Infinity, candidates: [], minPriority: -Infinity });
    this.stateWeights = this.variables.map(({ states, cuts, is_continuous }) => new Float64Array(is_continuous ? cuts.length + 1 : states.length));
    this.weightedSums = new Float64Array(this.variables.length);
    this.weightedSquares = new Float64Array(this.variables.length);
  }

  /** Return the current estimate {probabilities, means, meanSquares}, each indexed by variable. */
  getEstimate() {
    const normaliseSums = (sums) => sums.map((sum) => sum / this.totalWeight);
    return { probabilities: this.stateWeights.map(normaliseSums), means: normaliseSums(this.weightedSums), meanSquares: normaliseSums(this.weightedSquares) };
  }

  /** Return at most RETAINED_SAMPLE_COUNT {rows, weights} that represent all samples so far, by priority sampling. */
  getRetainedSamples() {
    this.pruneCandidates();
    const weights = Float64Array.from(this.candidates, ({ logWeight }) => Math.exp(Math.max(logWeight, this.minPriority) - this.logScale));
    const total = weights.reduce((sum, weight) => sum + weight);
    return { rows: this.candidates.map(({ values }) => values), weights: weights.map((weight) => weight / total) };
  }

  pruneCandidates() {
    if (this.candidates.length <= RETAINED_SAMPLE_COUNT) return;
    this.candidates.sort((first, second) => second.priority - first.priority);
    this.minPriority = this.candidates.splice(RETAINED_SAMPLE_COUNT)[0].priority;
  }

  /** The reciprocal of the effective sample size. */
  get inverseEss() {
    return this.squaredWeights / this.totalWeight ** 2;
  }

  /** Add `sampleCount` samples by likelihood weighting or, once that has degenerated, one population by tempering. */
  *addSamples(sampleCount) {
    if (!this.isDegenerate) {
      const noise = new Float64Array(this.variables.length);
      // A Latin hypercube lowers the sampling error of each member, which would otherwise widen the intervals.
      const noiseColumns = this.variables.map(() => this.rng.drawStratifiedNormals(sampleCount));
      while (sampleCount--) {
        for (let k = 0; k < noise.length; k++) noise[k] = noiseColumns[k][sampleCount];
        this.recordSample(this.simulateVariables(noise, this.order));
        if (sampleCount % 100 === 0) yield;
      }
      this.isDegenerate = this.inverseEss * MIN_EFFECTIVE_SAMPLE_SIZE > 1;
      if (!this.isDegenerate) return;
      this.clearSamples();
    }
    for (const { noise } of yield* this.temperParticles()) {
      const fullNoise = noise.map((value, k) => (this.temperedVariables.includes(k) ? value : this.rng.drawNormal()));
      this.simulateVariables(fullNoise, this.order);
      this.recordSample(0);
      this.squaredWeights += 4; // the particles of one population are correlated
    }
  }

  /** Write the variables in `order` to `values`, and return the log-likelihood of the observed ones. */
  simulateVariables(noise, order) {
    const { network, evidence, values, parents } = this;
    let logLikelihood = 0;
    for (const child of order) {
      const parentIndices = network.parents[child];
      const distribution = network.distributions[child];
      for (let k = 0; k < parentIndices.length; k++) parents[k] = values[parentIndices[k]];
      values[child] = evidence[child] ? evidence[child].value : distribution.transformNoise(noise[child], parents);
      if (evidence[child] && !evidence[child].isIntervention) logLikelihood += Math.max(distribution.computeLogDensity(values[child], parents), -1e12);
    }
    return logLikelihood;
  }

  /** Add `values` to the weighted sums with `logWeight`. The sums are scaled by the maximum weight, to avoid underflow. */
  recordSample(logWeight) {
    const { variables, values, stateWeights, weightedSums, weightedSquares } = this;
    if (logWeight > this.logScale) {
      const factor = Math.exp(this.logScale - logWeight);
      for (const sums of [weightedSums, weightedSquares, ...stateWeights]) for (let k = 0; k < sums.length; k++) sums[k] *= factor;
      Object.assign(this, { logScale: logWeight, totalWeight: this.totalWeight * factor, squaredWeights: this.squaredWeights * factor ** 2 });
    }
    const weight = Math.exp(logWeight - this.logScale);
    this.totalWeight += weight;
    this.squaredWeights += weight ** 2;
    for (let k = 0; k < values.length; k++) {
      stateWeights[k][variables[k].is_continuous ? bisectRight(variables[k].cuts, values[k]) : values[k]] += weight;
      weightedSums[k] += weight * values[k];
      weightedSquares[k] += weight * values[k] * values[k];
    }
    const priority = logWeight - Math.log(1 - this.retentionRng.drawUniform());
    if (priority > this.minPriority) this.candidates.push({ values: values.slice(), logWeight, priority });
    if (this.candidates.length > 2 * RETAINED_SAMPLE_COUNT) this.pruneCandidates();
  }

  /** Return posterior particles by sequential Monte Carlo, as in tempering.py, with only differential evolution moves. */
  *temperParticles() {
    const dimension = this.temperedVariables.length;
    const particleCount = Math.max(TEMPERING_SETTINGS.minParticleCount, TEMPERING_SETTINGS.particlesPerDimension * dimension);
    const moveCount = Math.min(TEMPERING_SETTINGS.movesPerDimension * dimension + 2, TEMPERING_SETTINGS.maxMoveCount);
    let particles = Array.from({ length: particleCount }, () => this.makeParticle(this.values.map(() => this.rng.drawNormal())));
    for (let step = 0, exponent = 0; exponent < 1 && step < TEMPERING_SETTINGS.maxStepCount; step++) {
      let increment = 1 - exponent;
      let weights;
      while (computeEss((weights = computeParticleWeights(particles, increment))) < TEMPERING_SETTINGS.essFraction * particleCount) increment *= 0.8;
      exponent = increment === 1 - exponent ? 1 : exponent + increment;
      const offset = this.rng.drawUniform();
      particles = particles.map((_, k) => particles[Math.floor(invertCdf(weights, (k + offset) / particleCount))]);
      for (let move = 0; move < moveCount; move++) {
        particles.forEach((particle, k) => (particles[k] = this.moveParticle(particle, particles, exponent)));
        yield;
      }
    }
    return particles;
  }

  /** Return a particle: `noise` with its log prior density and log-likelihood. */
  makeParticle(noise) {
    let logPrior = 0;
    for (const k of this.temperedVariables) logPrior -= noise[k] ** 2 / 2;
    return { noise, logPrior, logLikelihood: this.simulateVariables(noise, this.relevantOrder) };
  }

  /** Return `particle` after one Metropolis step at `exponent`, proposed along the difference of two of `particles`. */
  moveParticle(particle, particles, exponent) {
    const { rng } = this;
    const drawParticleNoise = () => particles[Math.floor(rng.drawUniform() * particles.length)].noise;
    const first = drawParticleNoise();
    const second = drawParticleNoise();
    const noise = particle.noise.slice();
    const stepSize = (1.7 * 4 ** -rng.drawUniform()) / Math.sqrt(this.temperedVariables.length);
    for (const k of this.temperedVariables) noise[k] += stepSize * (first[k] - second[k]);
    const candidate = this.makeParticle(noise);
    const logRatio = candidate.logPrior - particle.logPrior + exponent * (candidate.logLikelihood - particle.logLikelihood);
    return Math.log(rng.drawUniform()) < logRatio ? candidate : particle;
  }
}

/** Return normalised weights in proportion to each particle's likelihood to the power `exponent`. */
function computeParticleWeights(particles, exponent) {
  const maximum = Math.max(...particles.map(({ logLikelihood }) => logLikelihood));
  const weights = particles.map(({ logLikelihood }) => Math.exp(exponent * (logLikelihood - maximum)));
  const total = weights.reduce((sum, weight) => sum + weight);
  return weights.map((weight) => weight / total);
}

/** Return the effective sample size of normalised `weights`. */
const computeEss = (weights) => 1 / weights.reduce((sum, weight) => sum + weight ** 2, 0);
