"""LIT tests: run a project's, and write new ones."""
