"""Dynamic programming: methods that solve a known model, one state's backup at a step (Sutton and Barto, chapter 4)."""
