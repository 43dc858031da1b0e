"""Files and frames of every format, as columns of parsed cells."""
