# The data that the cases use. Everything here is synthetic, or is AIDA's own (MIT license).

# n intervals in p correlated variables; some rows are shifted or copied, and some ranges zero.
generate_bounds <- function(n, p, seed, shifted = 0.1, shift = 6, zero_fraction = 0, digits = 2,
                          copies = 0) {
  set.seed(seed)
  centers <- matrix(rnorm(n * p), n) + 0.7 * rnorm(n)
  ranges <- matrix(rgamma(n * p, 3), n) + 0.3 * abs(centers)
  shifted_rows <- sample(n, floor(shifted * n))
  centers[shifted_rows, ] <- centers[shifted_rows, ] + shift * rep(runif(p, -1, 1), each = length(shifted_rows))
  ranges[runif(n * p) < zero_fraction] <- 0
  bounds <- round(10 * cbind(centers - ranges / 2, centers + ranges / 2), digits - 1)
  bounds[sample(n, copies), ] <- bounds[sample(n, copies, TRUE), ]
  setNames(data.frame(bounds, row.names = paste0("u", 1:n)), paste0("X", 1:(2 * p)))
}

# Moments that are feasible by construction: those of sorted samples on [-1, 1].
generate_latent <- function(case, p, seed) {
  set.seed(seed)
  u <- sapply(1:p, function(j) sort(2 * rbeta(200, runif(1, 1, 4), runif(1, 1, 4)) - 1))
  switch(case,
    U_id_symmetric = list(mean(u[, 1]^2) / 4),
    U_id = list(mean(u[, 1]^2) / 4, mean(u[, 1])),
    General = list(crossprod(u) / 200, diag(colMeans(u), p))
  )
}

generate_intervals <- function(n, p, seed, case = "U_id_symmetric", ...) {
  bounds <- generate_bounds(n, p, seed, ...)
  intData(bounds, LatentParam = generate_latent(case, p, seed), LatentCase = case,
          LatentDist = "KDE", VarNames = paste0("var_", letters[1:p]))
}

# With `levels`, small integers full of ties. The first column is complete, so every pair of
# rows has a distance.
generate_table <- function(n, p, seed, levels = 0, copies = 0, missing = 0, prefix = "r") {
  set.seed(seed)
  x <- matrix(if (levels) sample(levels, n * p, TRUE) - 1 else round(rt(n * p, 3), 3), n)
  x[sample(n, copies), ] <- x[sample(n, copies, TRUE), ]
  x[, 1] <- x[, 1] + (missing > 0) * 100
  x[, -1][runif(n * (p - 1)) < missing] <- NA
  data.frame(x, row.names = paste0(prefix, 1:n))
}

generate_mixed <- function(n, seed, missing = 0) {
  set.seed(seed)
  grades <- c("low", "fair", "good", "top")
  x <- data.frame(
    size = round(rlnorm(n), 2) + 0.01, count = sample(9, n, TRUE),
    colour = factor(sample(c("red", "green", "blue"), n, TRUE)),
    grade = ordered(sample(grades, n, TRUE), grades),
    sold = c(TRUE, FALSE, runif(n - 2) < 0.4), bit = c(0, 1, rbinom(n - 2, 1, 0.5)),
    row.names = paste0("m", 1:n)
  )
  for (j in 2:6) x[[j]][c(FALSE, FALSE, runif(n - 2) < missing)] <- NA
  x
}

generate_records <- function(n, p, seed, digits = 2, missing = 0) {
  set.seed(seed)
  x <- matrix(round(10 * rbeta(n * p, 2, 3) + rep(1:p, each = n), digits), n)
  x[, -1][runif(n * (p - 1)) < missing] <- NA
  setNames(data.frame(x), paste0("var_", letters[1:p]))
}

generate_groups <- function(n, groups, seed) {
  set.seed(seed)
  factor(sample(rep_len(paste0("g", 1:groups), n)), sample(paste0("g", 1:groups)))
}

generate_distances <- function(n, seed, df = 4, digits = 6) {
  set.seed(seed)
  setNames(round(rchisq(n, df) * ifelse(runif(n) < 0.08, 9, 1), digits), paste0("u", 1:n))
}

generate_subset <- function(n, seed) {
  set.seed(seed)
  as.numeric(seq_len(n) %in% sample(n, ceiling(0.8 * n)))
}

generate_latent_values <- function(n, p, seed) {
  set.seed(seed)
  sapply(1:p, function(j) round(2 * rbeta(n, 2 + j / 2, 3) - 1, 4))
}

load_dataset <- function(name, package) get(data(list = name, package = package, envir = environment()))

run_with_seed <- function(seed, value) {
  set.seed(seed)
  value
}

# ShapleyOutlier's values and interactions for the rows of `x`: an independent implementation.
explain_points <- function(x, mean, cov) {
  compute_interactions <- function(row) unclass(ShapleyOutlier::shapley_interaction(row, mean, cov))
  list(
    shapley = ShapleyOutlier::shapley(x, mean, cov)$phi,
    interactions = lapply(seq_len(nrow(x)), function(index) compute_interactions(x[index, ]))
  )
}

# A case that passes one of these refers to it by name, so the fixtures hold it once.
# Each is computed when it is first used.
inputs <- alist(
  cards = load_dataset("creditcard", "AIDA")$intData,
  card_bounds = load_dataset("creditcard", "AIDA")$min_max,
  card_records = load_dataset("creditcard", "AIDA")$microdata[3:7],
  card_units = with(load_dataset("creditcard", "AIDA")$microdata,
                    factor(paste(Name, Month, sep = "_"), rownames(cards))),
  card_fit = run_with_seed(1, IMCD(cards)),
  cars = load_dataset("intCars", "AIDA")$intData,
  air = load_dataset("entrecampos_air_quality", "AIDA")$intData,
  symmetric = generate_intervals(30, 3, 1),
  identical_latents = generate_intervals(30, 3, 2, "U_id"),
  general = generate_intervals(30, 3, 3, "General"),
  zero_ranges = generate_intervals(30, 3, 4, "General", zero_fraction = 0.25),
  seed_sensitive = generate_intervals(40, 12, 2, shifted = 0),
  gross_outlier = intData(generate_bounds(30, 3, 1) + c(1e6, rep(0, 29))),
  mixed_units = intData(generate_bounds(30, 3, 2) * rep(c(1e9, 1e-3, 1), each = 30)),
  n600 = generate_intervals(600, 2, 6),
  n601 = generate_intervals(601, 2, 7, "U_id"),
  n1503 = generate_intervals(1503, 2, 8, "General"),
  bounds = generate_bounds(8, 3, 9),
  records = generate_records(240, 3, 10, missing = 0.05),
  groups = generate_groups(240, 8, 10),
  latent_values = generate_latent_values(200, 3, 11),
  distances = generate_distances(60, 12),
  subset30 = generate_subset(30, 13),
  tied = generate_table(14, 4, 14, levels = 4, copies = 2),
  gappy = generate_table(14, 4, 15, copies = 2, missing = 0.15),
  smooth = generate_table(20, 3, 16),
  numbered = data.frame(smooth, row.names = NULL),
  new_rows = generate_table(5, 3, 17, prefix = "t"),
  mixed = generate_mixed(14, 18, missing = 0.1)
)
for (name in names(inputs)) do.call(delayedAssign, list(name, inputs[[name]]))
