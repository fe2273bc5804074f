"""Neural networks: layers, gradients and Adam. Nothing here knows of reinforcement learning."""
