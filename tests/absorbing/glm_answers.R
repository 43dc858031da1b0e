# Writes glm_answers.json. Its arguments: a CSV of panels.panel(workers=32, years=30), and that file.
library(sandwich)
paths <- commandArgs(TRUE)
d <- transform(read.csv(paths[1]), worker = factor(worker), b = b - 2000)
control <- glm.control(1e-15, 200)
fitted <- function(target, family, ...) {
  formula <- reformulate(c("a", "b", "worker", ...), str2lang(target))
  first <- glm(formula, family, d, control = control)
  # A second fit has the weights of the estimate itself.
  glm(formula, family, d, start = coef(first), control = control)
}
fits <- list(
  logistic = fitted("won", binomial()), poisson = fitted("count", poisson(), "offset(log(t))"),
  gamma = fitted("t", Gamma("log")), tweedie = fitted("count", statmod::tweedie(1.4, 0)),
  trials = fitted("cbind(count, year %% 3 + 1)", binomial())
)
numbers <- function(x) paste0("[", paste(sprintf("%.9g", x), collapse = ", "), "]")
lines <- sapply(names(fits), function(name) {
  fit <- fits[[name]]
  levels <- grep("worker", names(coef(fit)))
  errors <- list(
    classical = vcov(fit), HC3 = vcovHC(fit, "HC3"),
    spell = vcovCL(fit, paste(d$worker, d$year %% 3), type = "HC1")
  )
  each <- sapply(errors, function(v) sprintf(
    '{"se": %s, "chi2": %.9g}', numbers(sqrt(diag(v))),
    coef(fit)[levels] %*% solve(v[levels, levels], coef(fit)[levels])
  ))
  sprintf('"%s": {"coef": %s,\n%s}', name, numbers(coef(fit)),
          paste0('"', names(each), '": ', each, collapse = ",\n"))
})
writeLines(c("{", paste(lines, collapse = ",\n"), "}"), paths[2])
