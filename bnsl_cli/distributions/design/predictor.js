// The predictor of predictor.py, for one row at a time. A basis stays a plain object.
class AdditivePredictor {
  constructor(fields) {
    const { bases, weights, interactions } = (this.fields = fields);
    const outputCount = weights.shape[1];
    let firstWeight = 1;
    this.intercepts = weights.slice(0, outputCount);
    this.total = new Float64Array(outputCount);
    this.terms = bases.map(({ knots, values }) => {
      const [knotCount, functionCount] = values.shape, contributions = new Float64Array(knotCount * outputCount);
      for (let knot = 0; knot < knotCount; knot++)
        for (let k = 0; k < functionCount; k++)
          for (let output = 0; output < outputCount; output++)
            contributions[knot * outputCount + output] += values[knot * functionCount + k] * weights[(firstWeight + k) * outputCount + output];
      firstWeight += functionCount;
      return { knots, contributions };
    });
    this.interactions = interactions;
    this.interactionWeights = weights.slice(firstWeight * outputCount);
  }

  /** Return the outputs, in an array that the next call overwrites. */
  evaluate(parents) {
    const total = this.total, outputCount = total.length;
    for (let output = 0; output < outputCount; output++) total[output] = this.intercepts[output];
    for (let k = 0; k < this.terms.length; k++) {
      const { knots, contributions } = this.terms[k];
      addInterpolated(knots, contributions, parents[k], total);
    }
    for (let k = 0; k < this.interactions.length; k++) {
      const { parent_indices, factors } = this.interactions[k];
      const product = evaluateFactor(factors[0], parents[parent_indices[0]]) * evaluateFactor(factors[1], parents[parent_indices[1]]);
      for (let output = 0; output < outputCount; output++) total[output] += product * this.interactionWeights[k * outputCount + output];
    }
    return total;
  }

  sampleParameters(rng) {
    const { weights, covariance_factor: factor } = this.fields;
    const drawnWeights = Object.assign(weights.slice(), { shape: weights.shape });
    for (let start = 0; start < factor.length; start += weights.length) {
      const noise = rng.drawNormal();
      for (let k = 0; k < weights.length; k++) drawnWeights[k] += noise * factor[start + k];
    }
    return new AdditivePredictor({ ...this.fields, weights: drawnWeights });
  }
}
/** Add the row of values[knot or state, output] at `parentValue` to `total`. */
function addInterpolated(knots, values, parentValue, total) {
  let lower = parentValue, upper = lower, fraction = 0;
  if (knots.length) {
    const count = bisectRight(knots, parentValue);
    lower = Math.max(count - 1, 0);
    upper = Math.min(count, knots.length - 1);
    fraction = upper > lower ? (parentValue - knots[lower]) / (knots[upper] - knots[lower]) : 0;
  }
  for (let output = 0; output < total.length; output++)
    total[output] += (1 - fraction) * values[lower * total.length + output] + fraction * values[upper * total.length + output];
}

const factorValue = new Float64Array(1);

/** Return the single function of a basis at `parentValue`. */
function evaluateFactor({ knots, values }, parentValue) {
  factorValue[0] = 0;
  addInterpolated(knots, values, parentValue, factorValue);
  return factorValue[0];
}

STORED_CLASSES.additive_predictor = AdditivePredictor;
