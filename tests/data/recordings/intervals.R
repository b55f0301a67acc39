# An interval analysis under one seed, on synthetic data for which IMCD depends on the draws.
suppressMessages(library(AIDA))
set.seed(1)
centers <- matrix(round(rnorm(40 * 12), 2), 40, dimnames = list(paste0("u", 1:40), NULL))
ranges <- matrix(round(rgamma(40 * 12, 3), 2), 40)
x <- intData(data.frame(centers - ranges / 2, centers + ranges / 2), VarNames = letters[1:12])
for (repetition in 1:3) {
  fit <- IMCD(x, m = sample(28:30, 1), cutoff = "raw")
  print(which(fit$final_z == 0))
}
flags <- int_outliers(fit$robust_dist, "adjbox")
shapley <- int_Shapley(x, fit$mean_IMCD_c, fit$mean_IMCD_r, fit$cov_IMCD)
interactions <- int_Shapley_interaction(head(x, 3), fit$mean_IMCD_c, fit$mean_IMCD_r, fit$cov_IMCD)
latent <- get_latent_param("U_id", "Beta", BetaParam.a = 2, BetaParam.b = 5, p = 1)
print(runif(1))
