"""Turn a job into steps, and run them."""
