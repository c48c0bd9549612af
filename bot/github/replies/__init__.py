"""How a job shows on GitHub: its comment and its check run."""
