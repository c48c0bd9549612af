"""One model of a report, rendered for a terminal, as Markdown, or as JSON."""
