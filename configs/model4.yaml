# Model 4 of Ben Shatwan et al. (2024), "On Model Selection Criterion for Finite Gaussian Mixture
# Models". Run it with: mixsim run model4
name: model4                    # the folder under --out
description: Which criteria find four well separated lines?
seed: 1
model:
  covariates:                   # the paper does not say; this law matches its K = 1 rows
    x: {distribution: uniform, low: 0, high: 1}
  components:                   # y = intercept + slope * x + a normal error with this variance
    - {weight: 0.3, coefficients: {intercept: -12, x: -1}, variance: 0.1}
    - {weight: 0.2, coefficients: {intercept: -6, x: 1}, variance: 0.1}
    - {weight: 0.3, coefficients: {intercept: 0, x: -1}, variance: 0.1}
    - {weight: 0.2, coefficients: {intercept: 6, x: 1}, variance: 0.1}
sample_sizes: [100, 200, 500, 1000]
replications: 1                 # data sets per sample size; the paper has one
fit:
  k_max: 5                      # fit K = 1 to 5
blrt:                           # the bootstrap test of K against K + 1
  sample_sizes: [1000]
  draws: 999
  alpha: 0.05
