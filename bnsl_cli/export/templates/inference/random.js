/** Return the standard normal quantile at `level`, to within 5e-4 (Abramowitz and Stegun 26.2.23). */
function computeNormalQuantile(level) {
  const tail = Math.max(Math.min(level, 1 - level), 1e-12), t = Math.sqrt(-2 * Math.log(tail));
  const quantile = (2.515517 + t * (0.802853 + t * 0.010328)) / (1 + t * (1.432788 + t * (0.189269 + t * 0.001308))) - t;
  return level < 0.5 ? quantile : -quantile;
}

/** A seeded generator, so that the same query always gives the same result. */
class RandomGenerator {
  cachedNormal = null;

  constructor(seed) {
    this.state = seed;
  }

  /** Return a uniform number in [0, 1), by SplitMix32. */
  drawUniform() {
    this.state = (this.state + 0x9e3779b9) | 0;
    let bits = Math.imul(this.state ^ (this.state >>> 16), 0x21f0aaad);
    bits = Math.imul(bits ^ (bits >>> 15), 0x735a2d97);
    return ((bits ^ (bits >>> 15)) >>> 0) / 2 ** 32;
  }

  /** Return a standard normal number, by the Box-Muller transform, which generates two at a time. */
  drawNormal() {
    const cachedValue = this.cachedNormal;
    if (cachedValue !== null) {
      this.cachedNormal = null;
      return cachedValue;
    }
    const radius = Math.sqrt(-2 * Math.log(1 - this.drawUniform()));
    const angle = 2 * Math.PI * this.drawUniform();
    this.cachedNormal = radius * Math.sin(angle);
    return radius * Math.cos(angle);
  }

  /** Return `count` standard normal numbers in random order, one from each of `count` equally probable strata. */
  drawStratifiedNormals(count) {
    const normals = new Float64Array(count);
    for (let stratum = 0; stratum < count; stratum++) {
      const index = Math.floor(this.drawUniform() * (stratum + 1));
      normals[stratum] = normals[index];
      normals[index] = computeNormalQuantile((stratum + this.drawUniform()) / count);
    }
    return normals;
  }

  /** Return a gamma variate of `shape` and scale 1, by the method of Marsaglia and Tsang. */
  drawGamma(shape) {
    if (shape < 1) return this.drawGamma(shape + 1) * this.drawUniform() ** (1 / shape);
    const offsetShape = shape - 1 / 3;
    for (;;) {
      const noise = this.drawNormal(), cube = (1 + noise / Math.sqrt(9 * offsetShape)) ** 3;
      if (cube > 0 && Math.log(this.drawUniform()) < noise ** 2 / 2 + offsetShape * (1 - cube + Math.log(cube))) return offsetShape * cube;
    }
  }
}
