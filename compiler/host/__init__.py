"""What the machine does for us: processes, git, builds and stored files."""
