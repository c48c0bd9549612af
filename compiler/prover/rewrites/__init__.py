"""The ways to find the rewrite at fault within a pass, one to a file."""
