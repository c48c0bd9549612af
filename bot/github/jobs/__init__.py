"""The publisher's steps for a job: intake, prepare, and notify."""
