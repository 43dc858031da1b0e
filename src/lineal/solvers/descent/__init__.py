"""Gradient descent: the loss surface, the rules for an epoch, and the record of a run."""
