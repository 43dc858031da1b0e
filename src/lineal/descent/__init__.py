"""Gradient descent: its solver, its runs, their text and their pictures."""
