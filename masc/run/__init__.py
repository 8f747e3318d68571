"""A run: one folder, one SQLite store, every attempt."""
