"""Talk to people: the command line, GitHub and the reports."""

__version__ = "0.3.0"
