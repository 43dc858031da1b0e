"""The lasso and the elastic net under squared loss."""
