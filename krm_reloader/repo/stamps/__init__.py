"""`repo stamp` and `repo check`. `run.py` shows the steps, and each step has a file."""
