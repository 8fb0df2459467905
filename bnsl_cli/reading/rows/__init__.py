"""How the rows of a table depend on each other: through time, groups or sampling weights."""
