"""Session files: where they live, who may write them, and what is inside. Importing this loads no NumPy."""
