"""The full-screen app. It sends what the user types to a host, and paints the lines that come back."""
