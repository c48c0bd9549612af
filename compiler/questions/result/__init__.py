"""Whether a pass changes what the compiled program prints, and which pass that is."""
