// The distributions of distribution.py, for one row at a time. A base reads only its own parents, which come first.
const MAX_TILTED_NOISE = 4.5;

class TiltedCategorical extends CategoricalDistribution {
  computeProbabilities(parents) {
    const base = this.base.computeProbabilities(parents), outputs = this.predictor.evaluate(parents);
    const result = (this.result ??= new Float64Array(base.length));
    let total = 0;
    for (let state = 0; state < base.length; state++) {
      let logit = 0;
      for (let k = 0; k < outputs.length; k++) logit += outputs[k] * this.contrasts[k * base.length + state];
      total += result[state] = base[state] * Math.exp(logit);
    }
    for (let state = 0; state < base.length; state++) result[state] /= total;
    return result;
  }

  sampleParameters(rng) {
    return this.replaceFields({ base: this.base.sampleParameters(rng), predictor: this.predictor.sampleParameters(rng) });
  }
}
STORED_CLASSES.tilted_categorical = TiltedCategorical;

class TiltedRegression extends ConditionalDistribution {
  transformNoise(noise, parents) {
    return this.base.transformNoise(this.predictor.evaluate(parents)[0] + this.noise_scale * noise, parents);
  }

  computeLogDensity(value, parents) {
    const baseNoise = this.base.recoverNoise(value, parents);
    const bounded = Math.min(Math.max(baseNoise, -MAX_TILTED_NOISE), MAX_TILTED_NOISE);
    const noise = (bounded - this.predictor.evaluate(parents)[0]) / this.noise_scale;
    return this.base.logJacobian - Math.log(this.noise_scale) - (baseNoise ** 2 - bounded ** 2 + noise ** 2) / 2;
  }

  sampleParameters(rng) {
    return this.replaceFields({ base: this.base.sampleParameters(rng), predictor: this.predictor.sampleParameters(rng) });
  }
}
STORED_CLASSES.tilted_regression = TiltedRegression;
