"""Methods that learn with a neural network, and the parts that they share."""
