"""Decide which changes restart pods, and find the config or the field that causes each restart."""
