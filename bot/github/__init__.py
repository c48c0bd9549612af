"""Talk to GitHub: read its events, carry out commands, and write replies and issues."""
