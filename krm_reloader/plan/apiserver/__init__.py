"""A model of the API server: what an apply stores, and which updates the server refuses."""
