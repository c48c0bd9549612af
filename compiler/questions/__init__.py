"""Each module answers one question about runs of a compiler, such as which pass hangs."""
