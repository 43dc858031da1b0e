"""Gradient descent as the doors ask for it: settings, runs and how they end."""
