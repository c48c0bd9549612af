"""What a trace found, and when two traces have the same problem. No I/O."""
