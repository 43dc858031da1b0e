"""One request in, one result out: scaling, folds and the choice of solver."""
