"""Ridge paths, the lasso and the elastic net."""
