# The source of example.rds: a known difference that changes a later flag. The data is synthetic.
suppressMessages(library(AIDA))
set.seed(23)
shop <- factor(rep(sprintf("shop%02d", 1:30), each = 8))
sales <- data.frame(price = round(rlnorm(240, 2, 0.3), 1), weight = round(rlnorm(240, 1, 0.5), 1))

x <- micro2intData(sales, shop, LatentCase = "General", LatentDist = "KDE")
fit <- IMCD(x)
flags <- int_outliers(fit$robust_dist, cutoff_lvl = 0.9)
