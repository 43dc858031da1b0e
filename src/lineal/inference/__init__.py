"""Covariance, tests, diagnostics, scores and the summary record."""
