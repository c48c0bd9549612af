"""The layout and wording of every report, in Jinja2."""
