"""Many runs at once: sweeps, and the experiments of the papers."""
