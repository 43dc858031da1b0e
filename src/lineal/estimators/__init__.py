"""The array door, which follows scikit-learn's protocol."""
