"""Runs whose pipeline is not known: a driver's, or one that somebody else logged."""
