"""`repo plan`: what the controllers will apply, from a revision to the work tree."""
