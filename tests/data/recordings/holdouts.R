# Rank a random holdout of each product's sales against the rest. The data is synthetic.
suppressMessages(library(DMwR2))
set.seed(42)
sales <- data.frame(product = sample(paste0("p", 1:6), 150, TRUE), quantity = rpois(150, 40))
sales$price <- round(rlnorm(150, 2, 0.3), 1)
clus <- list(dist = "euclidean", alg = "hclust", meth = "average")

rank_holdout <- function(rows) {
  holdout <- sample(nrow(rows), 5)
  outliers.ranking(rows[-holdout, -1], rows[holdout, -1], clus = clus)$prob.outliers
}
for (split in 1:3) print(lapply(split(sales, sales$product), rank_holdout))
