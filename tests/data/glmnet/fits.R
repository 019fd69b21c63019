# Writes fits.json: random data, and glmnet's fits to it at a tight tolerance.
library(glmnet)
set.seed(1)
n <- 60
X <- round(matrix(rnorm(n * 5), n) %*% chol(0.5^abs(outer(1:5, 1:5, "-"))) %*% diag(1:5), 2)
weight <- rep(1:3, length.out = n)
offset <- round(rnorm(n, 0, 0.3), 2)
eta <- as.vector(X %*% c(0.8, 0, -0.2, 0, 0))
counts <- rpois(n, exp(eta + offset))
targets <- list(
  binomial = rbinom(n, 1, plogis(2 * eta + offset)),
  multinomial = findInterval(2 * eta + rlogis(n), c(-1, 1)),
  poisson = counts,
  gamma = round(rgamma(n, 2, 2 / exp(eta + offset)), 3)
)
fits <- list()
for (family in names(targets)) for (ratio in c(0, 0.5, 1)) {
  fit <- glmnet(
    X, targets[[family]], if (family == "gamma") Gamma(link = "log") else family, weight,
    offset = if (family != "multinomial") offset, alpha = ratio, lambda = c(0.2, 0.1, 0.05),
    control = list(thresh = 1e-20, epsnr = 1e-16, mxitnr = 1000, maxit = 1e8)
  )
  coefs <- coef(fit, s = 0.05)
  coefs <- t(as.matrix(if (is.list(coefs)) do.call(cbind, coefs) else coefs))
  fits[[length(fits) + 1]] <- list(
    family = family, l1_ratio = ratio, alpha = 0.05, y = targets[[family]], coefs = unname(coefs)
  )
}
found <- list(
  glmnet = as.character(packageVersion("glmnet")), X = X, weight = weight, offset = offset, fits = fits
)
jsonlite::write_json(found, "fits.json", auto_unbox = TRUE, digits = 10)
