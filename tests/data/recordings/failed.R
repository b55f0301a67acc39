# Every recorded call reproduces, but the script stops halfway.
d <- dist(c(1, 2, 4, 8))
stop("no such product")
tree <- hclust(d)
