"""Running the user's code: what its key covers, and the one door through which it runs."""
