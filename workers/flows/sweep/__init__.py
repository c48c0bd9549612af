"""Run every reproducer against the last sweep, and follow each problem over time."""
