"""The vocabulary that every other layer shares. It knows no environment, algorithm or screen."""
