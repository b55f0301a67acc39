# Writes columns of many classes, each beside the numbers that R gives for it.
# From the repository's root: Rscript tests/data/r/make_classes.R
suppressMessages({library(lubridate); library(haven)})
setwd("tests/data/r")

make_table <- function(columns) structure(columns, class = "data.frame", row.names = c(NA, -3L))
start <- ymd("2024-01-01", tz = "UTC")
known <- list(
  period = c(period("1y 2m 3d 4H 5M 6S"), days(NA), days(-400)),
  duration = ddays(c(1.5, NA, 400)),
  interval = interval(start, start + days(c(1, NA, 400))),
  labelled = labelled(c(1, tagged_na("a"), -99), c(Refused = -99)),
  declared_values = labelled_spss(c(1L, -98L, -99L), c(Refused = -99L), na_values = c(-98L, -99L)),
  declared_range = labelled_spss(c(1.5, 900, 7), na_values = 7, na_range = c(900, Inf)),
  difftime = as.difftime(c(1.5, NA, 2), units = "secs"),
  hms = hms::hms(c(1.5, NA, 86000)),
  integer64 = bit64::as.integer64(c(2^40, NA, -1)),
  time_of_day = data.table::as.ITime(c("00:00:01", NA, "12:00:00")),
  as_is = I(c(1.5, NA, 2)),
  raw = as.raw(c(0, 16, 255))
)
expected <- lapply(known, function(x) ifelse(is.na(x), NA, as.numeric(x)))

setClass("Money", contains = "numeric", representation(scale = "numeric"))
setClass("Ledger", representation(entries = "numeric"))
setClass("Survey", contains = "data.frame", representation(wave = "numeric"))
unknown <- list(
  x = c(1, 2, 50),
  s3 = structure(c(1, 2, 3), class = c("decibel", "numeric")),
  s4 = new("Money", c(1, 2, 3), scale = 100),
  slots = new("Ledger", entries = c(1, 2, 3)),
  record = vctrs::new_rcrd(list(a = 1:3, b = 1:3, c = 1:3), class = "ratio"),
  matrix = structure(cbind(time = 1:3, status = 1), class = "Surv")
)
text <- list(
  path = structure(c("a", "b", NA), class = c("fs_path", "character")),
  declared = labelled_spss(c("a", "b", "?"), na_values = "?")
)
objects <- list(
  known = make_table(known), expected = make_table(expected), unknown = make_table(unknown),
  text = make_table(text), vector = unknown$s3,
  s4_frame = new("Survey", data.frame(x = c(1.5, 2), row.names = c("a", "b")), wave = 1)
)
save(list = names(objects), envir = list2env(objects), file = "classes.RData")
saveRDS(make_table(known["raw"]), "raw_ascii.rds", ascii = TRUE)
