"""Experiments: enrol, test and measure, for one recipe or many."""
