"""What to run: a reproducer, its RUN lines, its arguments and its pipeline."""
