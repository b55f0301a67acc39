# Writes times, time series, numbers as text and each serialization format.
# From the repository's root: Rscript tests/data/r/make_edge_cases.R
suppressMessages(library(xts))
setwd("tests/data/r")

# Each entry pairs an object with the text and the instant that R gives it.
describe_times <- function(times) list(
  table = { table <- data.frame(row = seq_along(times)); table$time <- times; table },
  text = format(as.POSIXct(times), "%Y-%m-%d %H:%M:%S"), seconds = as.numeric(as.POSIXct(times))
)
seconds <- c(1704067200, 1719793800.5, NA, 1729989000, 1729992600)
zones <- c("UTC", "Asia/Kolkata", "EST5EDT", "Etc/GMT+3", "GMT+1", "UTC-05:30", "<+03>-3",
           "CET-1CEST,M3.5.0,M10.5.0/3", "AAA5BBB")
times <- c(
  setNames(lapply(zones, function(zone) .POSIXct(seconds, zone)), paste("POSIXct", zones)),
  setNames(lapply(zones, function(zone) as.POSIXlt(.POSIXct(seconds, zone))), paste("POSIXlt", zones))
)
times$`POSIXlt repeated hour` <- as.POSIXlt(.POSIXct(seconds, "Europe/Berlin"))
unbalanced <- as.POSIXlt("2024-01-31 12:00", "UTC")
unbalanced$mday <- 31:33
unbalanced$mon <- 13L
times$`POSIXlt unbalanced` <- unbalanced
saveRDS(lapply(times, describe_times), "times.rds")

values <- cbind(low = 1:2, high = 3:4)
days <- as.Date(c("2024-02-29", "2024-07-01"))
indexes <- list(date = days, time = as.POSIXct(paste(days, "00:30"), "Asia/Tokyo"),
                month = as.yearmon(days), quarter = as.yearqtr(days))
saveRDS(list(
  xts = lapply(indexes, function(index) xts(values, index)),
  zoo = lapply(indexes, function(index) zoo(values, index)),
  vector = zoo(c(1.5, 2.5), days), numeric = zoo(unname(values), c(10, 20))
), "series.rds")

# as.character defers its work, so `deferred` is saved as numbers; paste0 does not.
set.seed(1)
numbers <- c(rnorm(100) * 10^sample(-30:30, 100, TRUE), round(runif(100) * 10^sample(18, 100, TRUE)),
             10^(-6:24), 10^(14:17) - 1, 0.1 + 0.2, 1 / 3, -0, NaN, Inf, -Inf, 5e-324,
             -4.439314260289105e-10, 5.370453337350095e-12)
convert <- function(x) list(deferred = as.character(x), text = paste0(as.character(x)))
number_text <- list(integer = convert(c(100000L, -2000000L, 5L)))
for (scipen in c(0, -3, 100)) {
  options(scipen = scipen)
  number_text[[paste("scipen", scipen)]] <- convert(numbers)
}
options(scipen = 0)
saveRDS(number_text, "number_text.rds")

mixed <- list(text = c("a b?", "", NA, "back\\?slash\n\"é\"", "降水"), number = c(0.1, NA, -Inf),
              integer = c(1L, NA), sorted = sort(c(3, 1, 2)), sequence = 5:1, complex = 1 + 2i,
              code = list(sum, quote(f(x)), expression(1), as.raw(1:2), new("externalptr"), new.env()))
saveRDS(mixed, "format_xdr.rds")
saveRDS(mixed, "format_version2.rds", version = 2)
saveRDS(mixed, "format_ascii.rds", ascii = TRUE)
saveRDS(mixed, "format_hexadecimal.rds", ascii = NA)
writeBin(serialize(mixed, NULL, xdr = FALSE), "format_native.rds")
