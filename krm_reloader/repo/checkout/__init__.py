"""Git, and the private copies of a work tree that builds read."""
