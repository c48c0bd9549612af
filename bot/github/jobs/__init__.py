"""A job's way through the publisher: intake, prepare, and notify."""
