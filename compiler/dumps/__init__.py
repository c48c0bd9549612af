"""Collect the IR dumps of a compiler run."""
