# Writes bnlearn.csv, the values that R bnlearn 5.1 gives on samples of the CHILD network and of two random ones.
# Run it in this folder.
library(bnlearn)
data <- read.csv("child-400.csv", colClasses = "factor", na.strings = "")
graph <- hc(data, score = "k2")
pairs <- function(arcs) paste(arcs[, 1], arcs[, 2], sep = ">", collapse = " ")
digits <- function(value) format(unname(value), digits = 15)
g2 <- ci.test("HypoxiaInO2", "LungFlow", c("CardiacMixing", "Sick"), data = data, test = "mi")
chi2 <- ci.test("Sick", "Grunting", data = data, test = "x2")
linear <- read.csv("linear-200.csv")
mixed <- read.csv("mixed-200.csv", stringsAsFactors = TRUE)
linear_graph <- hc(linear, score = "aic-g")
mixed_graph <- hc(mixed, score = "aic-cg")
values <- c(
  graph = pairs(arcs(graph)),
  cpdag = pairs(arcs(cpdag(graph))),
  bdeu = digits(score(graph, data, type = "bde", iss = 1)),
  bdeu10 = digits(score(graph, data, type = "bde", iss = 10)),
  sapply(c("k2", "bic", "aic", "loglik", "fnml"), function(type) digits(score(graph, data, type = type))),
  g2 = digits(g2$statistic),
  chi2 = digits(chi2$statistic),
  mwst = pairs(arcs(chow.liu(data))),
  tan = pairs(arcs(tree.bayes(data, "Disease", root = "Age"))),
  linear = pairs(arcs(linear_graph)),
  mixed = pairs(arcs(mixed_graph)),
  sapply(c("bic-g", "bge"), function(type) digits(score(linear_graph, linear, type = type))),
  "bic-cg" = digits(score(mixed_graph, mixed, type = "bic-cg")),
  z = digits(ci.test("X1", "X2", c("X3", "X4"), data = linear, test = "zf")$statistic),
  pc = pairs(arcs(skeleton(pc.stable(linear, test = "zf", alpha = 0.01))))
)
write.csv(data.frame(name = names(values), value = values), "bnlearn.csv", row.names = FALSE)
