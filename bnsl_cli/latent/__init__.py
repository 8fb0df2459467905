"""Finding continuous latent variables, and imputing their values so that any search can treat them as columns."""
