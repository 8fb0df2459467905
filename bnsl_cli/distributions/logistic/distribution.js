// The distribution of distribution.py, for one row at a time.
class LogisticRegression extends CategoricalDistribution {
  computeProbabilities(parents) {
    const values = this.predictor.evaluate(parents);
    let maximum = -Infinity, total = 0;
    for (let state = 0; state < values.length; state++) maximum = Math.max(maximum, values[state]);
    for (let state = 0; state < values.length; state++) total += values[state] = Math.exp(values[state] - maximum);
    for (let state = 0; state < values.length; state++) values[state] /= total;
    return values;
  }

  sampleParameters(rng) {
    return this.replaceFields({ predictor: this.predictor.sampleParameters(rng) });
  }
}
STORED_CLASSES.logistic_regression = LogisticRegression;
