"""Pure functions from a job and its observations to the next steps, or the report."""
