"""What the machine does for us: processes, the sandbox, git and folders."""
