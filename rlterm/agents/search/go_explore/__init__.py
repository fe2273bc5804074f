"""The exploration phase of Go-Explore (Ecoffet and others, 2021), on Atari games."""
