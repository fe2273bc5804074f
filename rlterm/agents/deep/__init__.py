"""Deep Q-learning: `dqn` is the algorithm, and the other modules are its parts."""
