# Writes the files beside it that README.md does not list as coming from elsewhere.
# From the repository's root: Rscript tests/data/r/make.R
suppressMessages({ library(cluster); library(DMwR2); library(AIDA) })
source("r_reference/inputs.R")
setwd("tests/data/r")

kinds <- data.frame(
  number = c(1.5, NA, Inf), whole = 3:1, gappy = c(1L, NA, 3L), flag = c(TRUE, NA, FALSE),
  text = c("São", NA, iconv("Évora", "UTF-8", "latin1")), as_text = as.character(c(0.1 + 0.2, NA, 1e5)),
  colour = factor(c("red", NA, "blue"), c("red", "green", "blue")),
  grade = ordered(c("low", "top", "low"), c("low", "top")), with_na = addNA(factor(c("a", NA, "a"))),
  day = as.Date(c("2024-02-29", NA, "1500-01-01")),
  time = as.POSIXct(c("2024-07-01 12:30:00.5", NA, "2024-01-01 00:00:00"), "Europe/Lisbon"),
  wait = as.difftime(c(1.5, NA, 0), units = "hours"), id = bit64::as.integer64(c("9007199254740993", NA, "-1")),
  row.names = c("a", "b", "c")
)
kinds$scaled <- scale(c(1, 2, 3))
kinds$pair <- cbind(x = 1:3, y = 4:6)
kinds$bag <- list(1, c("p", "q"), NULL)
symbolic <- structure(
  list(fine = c(1 + 2i, NA), reversed = c(0.1 + 0.3i, 5 + 4i)),
  class = c("symbolic_tbl", "data.frame"), row.names = 1:2, concept = c("first", "second")
)
reversed <- intData(data.frame(a = c(1, 5), b = c(2, 4)))
unlabelled <- intData(cbind(1:3, 4:6))
by_month <- micro2intData(data.frame(x = c(1, 2, 4, 7), y = 4:1), factor(c(1, 1, 2, 2)))
helper <- function(x) stop("never run")
formula <- y ~ stop("never run")
place <- new.env()
place$self <- place
.hidden <- 1
nested <- list(scalar = 2, named = c(a = 1, b = 2), matrix = matrix(1:6, 2), code = quote(q()))
empty <- kinds[0, 1:2]
save(kinds, symbolic, unlabelled, by_month, helper, formula, place, .hidden, nested, empty,
     file = "workspace.RData")
# Compiled code, raw bytes and references to packages, as a plot holds them.
compiled <- compiler::cmpfun(function(x, ...) for (i in x) if (i > 1) lapply(x, function(y) y ~ i))
odd <- list(as.raw(1:3), .BaseNamespaceEnv, asNamespace("stats"), as.environment("package:stats"))
suppressWarnings(save(compiled, odd, nested, file = "with_code.RData", compress = "bzip2"))
many <- list2env(setNames(as.list(1:1200), paste0("v", 1:1200)))
save(list = ls(many), envir = many, file = "many_objects.RData", compress = "xz")
save(nested, reversed, file = "one_bad_object.rda", compress = "xz")
saveRDS(c(0.5, 1.5, 2.5), "uncompressed.rds", compress = FALSE)
saveRDS(kinds[1:5], "ascii_version2.rds", ascii = TRUE, version = 2)
saveRDS(helper, "function.rds")
