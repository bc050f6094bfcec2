# An example of a richer design: a trial with two correlated measurements, a randomised treatment
# and three balanced doses. It also asks for the cross-validated likelihood.
description: Can the criteria find the patients who respond to treatment?
model:
  covariates:
    age: {distribution: normal, mean: 0, sd: 1}
    severity: {distribution: normal, mean: 0, sd: 1}
    treated: {distribution: bernoulli, p: 0.5}
    dose: {distribution: fixed, values: [1, 2, 3]}
  correlations:
    age: {severity: 0.5}
  components:
    - weight: 0.7
      coefficients: {age: 0.5, severity: 1}
      variance: 1
    - weight: 0.3               # the responders, whose gain grows with the dose
      coefficients: {age: 0.5, severity: 1, treated: 1, "treated:dose": 1}
      variance: 1
sample_sizes: [150, 300, 600]
replications: 100
fit: {k_max: 3, cv_folds: 5}
vary:
  model.correlations.age.severity: [0, 0.8]
