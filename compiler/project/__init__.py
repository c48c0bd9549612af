"""What a repository says: its reproducers, its options, and what a change touches."""
