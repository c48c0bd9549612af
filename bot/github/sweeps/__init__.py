"""Scheduled sweeps, and the GitHub issues that come of them."""
