"""Read printed MLIR by its lexical grammar, in any dialect."""
