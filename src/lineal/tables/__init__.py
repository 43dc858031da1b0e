"""Read files and frames, learn a schema and replay it as blocks."""
