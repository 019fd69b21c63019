# Serves benchmark jobs to glmnet, by the protocol of calls.py.
suppressMessages(library(glmnet))
input <- file("stdin", "r")

while (length(line <- readLines(input, 1))) {
  job <- jsonlite::fromJSON(line)
  read <- function(name, type = "double") {
    path <- file.path(job$folder, name)
    readBin(path, type, file.size(path) / if (type == "double") 8 else 4)
  }
  y <- read("y.bin")
  has_tasks <- isTRUE(job$tasks > 1)
  if (has_tasks) y <- matrix(y, ncol = job$tasks, byrow = TRUE)
  x <- if (job$sparse) {
    sparseMatrix(i = read("rows.bin", "integer"), p = read("starts.bin", "integer"),
                 x = read("X.bin"), dims = job$shape, index1 = FALSE)
  } else {
    matrix(read("X.bin"), NROW(y))
  }
  options <- list(alpha = job$l1_ratio, lambda = job$alphas, standardize = job$variant == "scaled")
  if (!is.null(job$family)) {
    options$family <- if (job$family == "gamma") Gamma(link = "log") else job$family
  }
  if (has_tasks) options$family <- "mgaussian"
  if (job$variant == "weights") options$weights <- read("weight.bin")
  if (!is.null(job$tol)) options$control <- list(thresh = job$tol, maxit = 1e8)
  if (job$call == "relaxed") options$relax <- TRUE
  validated <- job$call %in% c("cv", "relaxed")
  if (validated) options$nfolds <- 10
  call <- as.call(c(as.name(if (validated) "cv.glmnet" else "glmnet"), quote(x), quote(y), options))
  invisible(gc())
  cat("ready\n")
  readLines(input, 1)
  times <- c()
  while (sum(times) < job$budget) {
    start <- Sys.time()
    fit <- suppressWarnings(eval(call))
    times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
  }
  slopes <- if (validated) 0 else if (is.list(fit$beta)) do.call(rbind, fit$beta) else fit$beta
  writeBin(as.vector(as.matrix(slopes)), file.path(job$folder, "coefs.bin"))
  rm(x, fit)
  cat(min(times), "\n")
}
