"""What follows from a fit: criteria, tests, standard errors, diagnostics and checks."""
