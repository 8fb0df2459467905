// The distribution of distribution.py, for one row at a time.
class SparseTable extends CategoricalDistribution {
  computeProbabilities(parents) {
    const stateCount = this.probabilities.shape[1], result = (this.result ??= new Float64Array(stateCount));
    let key = 0;
    for (let k = 0; k < this.cardinalities.length; k++) key = key * this.cardinalities[k] + bisectRight(this.level_starts[k], parents[k]);
    const index = bisectRight(this.keys, key) - 1, row = index >= 0 && this.keys[index] === key ? index : this.keys.length;
    for (let state = 0; state < stateCount; state++) result[state] = this.probabilities[row * stateCount + state];
    return result;
  }

  sampleParameters(rng) {
    const { shape } = this.probabilities, stateCount = shape[1];
    // At a low concentration, all variates of a row can underflow to 0.
    const variates = this.probabilities.map((mean, cell) =>
      rng.drawGamma(mean * this.concentrations[Math.floor(cell / stateCount)]) + 1e-12 * mean);
    for (let start = 0; start < variates.length; start += stateCount) {
      let total = 0;
      for (let state = 0; state < stateCount; state++) total += variates[start + state];
      for (let state = 0; state < stateCount; state++) variates[start + state] /= total;
    }
    return this.replaceFields({ probabilities: Object.assign(variates, { shape }) });
  }
}
STORED_CLASSES.sparse_table = SparseTable;
