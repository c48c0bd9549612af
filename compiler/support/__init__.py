"""Errors, text and progress, which every other folder uses."""
