"""Methods for the k-armed bandit, which has one state and no future (Sutton and Barto, chapter 2)."""
