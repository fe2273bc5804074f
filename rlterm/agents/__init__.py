"""The algorithms. Each is one file, and one row of the catalog."""
