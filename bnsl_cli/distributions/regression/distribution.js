// The distribution of distribution.py, for one row at a time.
const MAX_LOG_SCALE = 3;

class MonotoneTransform {
  constructor({ inputs, outputs }) {
    Object.assign(this, { inputs, outputs, slope: 1 });
  }

  /** Return the image of `number`, and store the slope there in `slope`. */
  evaluate(number, inputs = this.inputs, outputs = this.outputs) {
    let piece = Math.min(Math.max(bisectRight(inputs, number) - 1, 0), inputs.length - 2);
    if (piece && inputs[piece] === number) piece--;
    this.slope = (outputs[piece + 1] - outputs[piece]) / (inputs[piece + 1] - inputs[piece]);
    return outputs[piece] + this.slope * (number - inputs[piece]);
  }

  invert(image) {
    return this.evaluate(image, this.outputs, this.inputs);
  }
}
STORED_CLASSES.monotone_transform = MonotoneTransform;

class TransformedRegression extends ConditionalDistribution {
  transformNoise(noise, parents) {
    const residual = this.noise_transform.invert(noise) * Math.exp(this.computeLogScale(parents));
    const value = this.response_transform.invert(this.predictor.evaluate(parents)[0] + residual);
    return Math.min(Math.max(value, this.bounds[0] ?? -Infinity), this.bounds[1] ?? Infinity);
  }

  /** Return the standard normal noise that gives `value`, and store the logarithm of its derivative in `logJacobian`. */
  recoverNoise(value, parents) {
    const logScale = this.computeLogScale(parents);
    const residual = this.response_transform.evaluate(value) - this.predictor.evaluate(parents)[0];
    const noise = this.noise_transform.evaluate(residual * Math.exp(-logScale));
    this.logJacobian = Math.log(this.response_transform.slope * this.noise_transform.slope) - logScale;
    return noise;
  }

  computeLogDensity(value, parents) {
    const noise = this.recoverNoise(value, parents);
    return this.logJacobian - noise ** 2 / 2;
  }

  computeLogScale(parents) {
    return this.log_scale ? Math.min(Math.max(this.log_scale.evaluate(parents)[0], -MAX_LOG_SCALE), MAX_LOG_SCALE) : 0;
  }

  sampleParameters(rng) {
    const { inputs, outputs } = this.noise_transform;
    const centre = inputs.reduce((sum, input) => sum + input) / inputs.length;
    const factor = Math.exp(this.log_scale_error * rng.drawNormal());
    return this.replaceFields({
      predictor: this.predictor.sampleParameters(rng),
      log_scale: this.log_scale && this.log_scale.sampleParameters(rng),
      noise_transform: new MonotoneTransform({ inputs: inputs.map((input) => centre + factor * (input - centre)), outputs }),
    });
  }
}

STORED_CLASSES.transformed_regression = TransformedRegression;
