"""Watch one run of a compiler, and rebuild the module after each pass from its dumps."""
