"""Logistic regression: one Newton driver, the curvatures that steer it, and what is built on it."""
