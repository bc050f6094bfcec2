# An example of a wrong model: one population, with errors that are not normal, or with a curve that
# the formula leaves out. Every K above 1 is a false discovery.
description: When do the criteria mistake one population for several?
model:
  covariates:
    x: {distribution: uniform, low: -1, high: 1}
  components:
    - {weight: 1, coefficients: {intercept: 0, x: 1, x^2: 0}, variance: 0.25}
sample_sizes: [100, 500]
replications: 200
fit:
  k_max: 3
  formula: y ~ x                # leaves out x^2
vary:
  model.errors:                 # each is scaled to the component's variance
    - {distribution: normal}
    - {distribution: t, df: 4}
    - {distribution: skew_normal, shape: 5}
    - {distribution: contaminated, share: 0.05, scale: 4}
  model.components.0.coefficients.x^2: [0, 2]
