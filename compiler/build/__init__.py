"""Build a compiler at a commit, and keep the result."""
