"""Solvers and losses, written once for every kind of block and source."""
