// The distribution of distribution.py, for one row at a time.
class DiscretisedDistribution extends ConditionalDistribution {
  transformNoise(noise, parents) {
    const position = invertCdf(this.level_distribution.computeProbabilities(parents), computeNormalCdf(noise));
    return this.level_values[Math.floor(position * this.level_values.shape[1])];
  }

  computeLogDensity(value, parents) {
    return this.level_distribution.computeLogDensity(bisectRight(this.level_starts, value), parents);
  }

  sampleParameters(rng) {
    return this.replaceFields({ level_distribution: this.level_distribution.sampleParameters(rng) });
  }
}
STORED_CLASSES.discretised = DiscretisedDistribution;
