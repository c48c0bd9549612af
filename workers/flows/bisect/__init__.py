"""Find the commit and the pass, for a cause or for a fix."""
