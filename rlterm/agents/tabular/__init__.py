"""Methods that keep one value per state, or per state and action."""
