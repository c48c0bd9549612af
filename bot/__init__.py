"""Talk to people: the command line, GitHub and the reports."""
