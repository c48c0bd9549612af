"""What arrives from GitHub, turned into requests."""
