"""Follow one reproducer through one compiler."""
