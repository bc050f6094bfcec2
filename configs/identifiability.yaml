# The example of Grün and Leisch, "Finite Mixture Model Diagnostics Using the Parametric Bootstrap".
# Run it with: mixsim diagnose identifiability
#
# x takes two values, and the first two components have equal weights and variances. So nothing
# says which mean at x = 0 goes with which at x = 1: slopes (1, 1) and (3, -1) fit equally well.
name: identifiability
description: Can two values of x identify three lines?
seed: 1
model:
  covariates:
    x: {distribution: fixed, values: [0, 1]}    # half of the rows at each
  components:                                   # we read the paper's N(0, 0.1) as a variance
    - {weight: 0.45, coefficients: {intercept: 0, x: 1}, variance: 0.1}
    - {weight: 0.45, coefficients: {intercept: 2, x: 1}, variance: 0.1}
    - {weight: 0.10, coefficients: {intercept: -2, x: 0}, variance: 0.1}
sample_sizes: [100]
