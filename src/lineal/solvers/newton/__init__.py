"""Newton's method for every family: one driver, and the curvatures that steer it."""
