"""Many runs at once: sweeps, the experiments of the papers, and the figures of the book."""
