// The base classes of base.py, for one row at a time.

/** The class of each stored type. Its constructor takes the stored keys. */
const STORED_CLASSES = {};

/** Return how many entries of `sorted` are at most `number`. */
function bisectRight(sorted, number) {
  let low = 0, high = sorted.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (sorted[middle] <= number) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Return the standard normal CDF, to within 1e-7 (Abramowitz and Stegun 26.2.17). */
function computeNormalCdf(noise) {
  const t = 1 / (1 + 0.2316419 * Math.abs(noise));
  const polynomial = t * (0.31938153 + t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429))));
  const tail = (polynomial * Math.exp(-(noise * noise) / 2)) / Math.sqrt(2 * Math.PI);
  return noise > 0 ? 1 - tail : tail;
}

/** Return the state at the quantile `level`, plus the fraction of that state's probability that lies below it. */
function invertCdf(probabilities, level) {
  let state = 0;
  while (state < probabilities.length - 1 && level >= probabilities[state]) level -= probabilities[state++];
  return state + Math.min(level / probabilities[state] || 0, 0.999999);
}

/**
 * Subclasses implement transformNoise(standard normal number, parents), computeLogDensity(value, parents) and
 * sampleParameters(rng), which returns a distribution whose parameters are one draw from their posterior.
 */
class ConditionalDistribution {
  constructor(fields) {
    Object.assign(this, fields);
  }

  /** Return a copy in which the fields of `changes` are replaced. */
  replaceFields(changes) {
    return new this.constructor({ ...this, ...changes });
  }
}

/** Subclasses implement computeProbabilities(parents), whose result the next call overwrites. */
class CategoricalDistribution extends ConditionalDistribution {
  transformNoise(noise, parents) {
    return Math.floor(invertCdf(this.computeProbabilities(parents), computeNormalCdf(noise)));
  }

  computeLogDensity(state, parents) {
    return Math.log(this.computeProbabilities(parents)[state]);
  }
}
