"""Events in, timeline out: what the module held after each pass, and where the run stopped."""
