"""A model's figures, and its HTML page."""
