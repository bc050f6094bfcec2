"""What users write: YAML, data files and formulas."""
