"""The model and its maximum-likelihood fit."""
