"""Find the rewrite at fault within a pass, with one method to a file."""
