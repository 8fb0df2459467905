# R bnlearn as a command: Rscript with_bnlearn.R ALGORITHM DATA STATES OUT SEED [PARAMETER=VALUE ...]

# Return the keys of the JSON file at `path`, which maps names to lists of strings. Base R has no JSON parser.
read_json_keys <- function(path) {
  text <- readLines(path, warn = FALSE)
  strings <- unlist(regmatches(text, gregexpr('"(?:[^"\\\\]|\\\\.)*":?', text, perl = TRUE)))
  vapply(sub(":$", "", strings[endsWith(strings, ":")]), str2lang, character(1), USE.NAMES = FALSE)
}

# Return the CSV file at `path`, with factors for `categorical_names` and numbers for the other columns.
read_data <- function(path, categorical_names) {
  # These options keep names as they are, and states such as NA, None and TRUE as states.
  data <- read.csv(path, colClasses = "character", check.names = FALSE, na.strings = "", encoding = "UTF-8")
  data[] <- Map(function(column, name) {
    if (name %in% categorical_names) factor(column) else as.numeric(column)
  }, data, names(data))
  # bnlearn rejects a constant variable, which small samples often have.
  data[vapply(data, function(column) length(unique(na.omit(column))) > 1, logical(1))]
}

# Return the named list of the PARAMETER=VALUE strings `assignments`, with numbers converted.
parse_parameters <- function(assignments, data) {
  values <- sub("^[^=]*=", "", assignments)
  # A score or test for mixed data is invalid if all variables of one type are hidden or constant.
  is_factor <- vapply(data, is.factor, logical(1))
  if (all(is_factor) || !any(is_factor)) values <- sub("-cg$", if (any(is_factor)) "" else "-g", values)
  setNames(lapply(values, type.convert, as.is = TRUE), sub("=.*", "", assignments))
}

# Write `arcs` to `path` as UTF-8, which write.csv does only in a UTF-8 locale.
write_arcs <- function(arcs, path) {
  quote_names <- function(names) sprintf('"%s"', gsub('"', '""', names, fixed = TRUE))
  writeLines(c("from,to", paste(quote_names(arcs[, 1]), quote_names(arcs[, 2]), sep = ",")), path, useBytes = TRUE)
}

arguments <- commandArgs(trailingOnly = TRUE)
algorithm <- arguments[1]
data <- read_data(arguments[2], read_json_keys(arguments[3]))
parameters <- parse_parameters(arguments[-(1:5)], data)
if (algorithm == "mmhc") {
  parameters <- list(restrict.args = parameters[c("test", "alpha")], maximize.args = parameters["score"])
}
set.seed(as.integer(arguments[5]))
network <- do.call(getExportedValue("bnlearn", algorithm), c(list(quote(data)), parameters))
write_arcs(bnlearn::arcs(network), arguments[4])
cat("version: bnlearn", format(packageVersion("bnlearn")), "in R", format(getRversion()), "\n")
