"""Shrink a reproducer, and keep its problem."""
