"""One wrapper for each library. It runs as an external program, and gets every parameter that the catalogue lists."""
