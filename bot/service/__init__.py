"""The processes of the service: the web server, the workers by role, and the scheduler."""
