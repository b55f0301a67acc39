# Results that reach later calls whole, as fields and through R code. The data is synthetic.
suppressMessages(library(AIDA))
set.seed(1)
centers <- matrix(round(rnorm(60), 2), 30, dimnames = list(paste0("u", 1:30), NULL))
ranges <- matrix(round(rgamma(60, 3), 2), 30)
bounds <- data.frame(centers - ranges / 2, centers + ranges / 2)
uniform <- intData(bounds, VarNames = c("a", "b"))
u <- cbind(rbeta(200, 2, 5), rbeta(200, 4, 2)) * 2 - 1
latent <- get_latent_param("General", "KDE", Umicro = u, p = 2)
x <- intData(bounds, LatentParam = latent$LatentParam, LatentCase = "General", LatentDist = "KDE",
             VarNames = c("a", "b"))
fit <- IMCD(x, cutoff = "raw")
flags <- int_outliers(fit$robust_dist, "chi-squared", p = 2)
shapley <- int_Shapley(x, fit$mean_IMCD_c, fit$mean_IMCD_r, fit$cov_IMCD)
independent <- Mallows_dist(uniform)
for (factor in 2:3) scaled <- int_outliers(factor * fit$robust_dist, "chi-squared", p = 2)
inflated <- IMah_dist(x, mean_c = fit$mean_IMCD_c, mean_r = fit$mean_IMCD_r, cov = 2 * fit$cov_IMCD)
