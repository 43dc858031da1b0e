# Fits a path on each request from glmnet.py. A vector travels as its length, then its values.
suppressMessages(library(glmnet))
glmnet.control(fdev = 0, devmax = 1)
options <- commandArgs(TRUE)
input <- file("stdin", "rb"); output <- file("/dev/stdout", "wb", raw = TRUE)
take <- function() readBin(input, "double", readBin(input, "double"))
give <- function(values) { writeBin(as.double(c(length(values), values)), output); flush(output) }
y <- take(); alphas <- take(); cells <- take(); rows <- take(); starts <- take()
X <- if (length(starts)) {
  sparseMatrix(rows, p = starts, x = cells, dims = c(length(y), length(starts) - 1), index1 = FALSE)
} else matrix(cells, length(y))
give(0)
while (length(order <- take())) {
  if (order == 0) {
    fit <- glmnet(X, y, options[1], lambda = alphas, thresh = as.double(options[2]),
                  standardize = FALSE, maxit = 1e7)
    give(0)
  } else give(as.matrix(coef(fit)))
}
