"""Turn a suspected pass into a blame, or decline to, by running the compiler again."""
