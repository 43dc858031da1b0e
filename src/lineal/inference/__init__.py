"""Judging a fit: scores, standard errors, tests, intervals, diagnostics and the summary.

Modules that define what a model file holds import SciPy only when they compute.
"""
