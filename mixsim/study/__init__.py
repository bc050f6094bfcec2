"""Simulation studies: configs, replications, the store, the runner and summaries."""
