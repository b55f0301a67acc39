# Functions of DMwR2 that are recorded, and others that are only named. The data is synthetic.
suppressMessages(library(DMwR2))
set.seed(1)
table <- data.frame(price = round(rlnorm(30), 2), weight = round(rlnorm(30), 2), size = runif(30))
table$price[3] <- NA
complete <- knnImputation(table, k = 3)
scaled <- data.frame(lapply(complete, DMwR2::SoftMax))
print(lofactor(scaled, 4))
print(outliers.ranking(scaled)$rank.outliers)
