"""From a table's columns to a model's terms: learned at fit, and applied at predict."""
