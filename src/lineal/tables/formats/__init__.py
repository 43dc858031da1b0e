"""Files and frames of every format, cut into pieces of named columns."""
