# An example of a grid: three gaps between two parallel lines, crossed with two ways of fitting.
# Both ways are given the same data sets, so their comparison is paired.
description: How far apart must two parallel lines be, and does one shared variance help?
model:
  covariates:
    x: {distribution: uniform, low: 0, high: 1}
  components:
    - {weight: 0.4, coefficients: {intercept: 0, x: 1}, variance: 1}
    - {weight: 0.6, coefficients: {intercept: 3, x: 1}, variance: 1}
sample_sizes: [100, 200, 500]
replications: 200
fit: {k_max: 3}
blrt: {sample_sizes: [100]}     # stops drawing once its decision is settled
vary:
  model.components.1.coefficients.intercept: [2, 3, 4]
  fit.equal_variance: [false, true]
