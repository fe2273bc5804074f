"""Someone's own training script or notebook, run unchanged and followed from one env step to the next."""
