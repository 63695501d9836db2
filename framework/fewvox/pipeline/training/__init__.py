"""Fitting, in order: transforms, models, voices, the cohort, and the scorers."""
