"""What is asked of a watched run, one question to a file. Each picks a suspect for `verify`."""
