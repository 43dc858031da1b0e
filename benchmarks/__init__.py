"""Time lineal beside its peers: `python -m benchmarks --help`."""
