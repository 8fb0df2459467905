// The distribution of distribution.py, for one row at a time.
class MixtureDistribution extends CategoricalDistribution {
  computeProbabilities(parents) {
    for (let k = 0; k < this.components.length; k++) {
      const component = this.components[k].computeProbabilities(parents), total = (this.total ??= new Float64Array(component.length));
      for (let state = 0; state < component.length; state++) total[state] = (k ? total[state] : 0) + this.weights[k] * component[state];
    }
    return this.total;
  }

  sampleParameters(rng) {
    return this.components[Math.floor(invertCdf(this.weights, rng.drawUniform()))].sampleParameters(rng);
  }
}
STORED_CLASSES.mixture = MixtureDistribution;
