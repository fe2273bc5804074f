"""Methods whose values are linear in features of the state (Sutton and Barto, chapters 9, 10 and 12)."""
