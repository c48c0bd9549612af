"""Run and build a compiler, read its IR, and say what went wrong and where."""
