"""Blocks of rows, the sources that run a pass over them, and their moments."""
