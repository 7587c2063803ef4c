"""The built-in methods: one file for each, and one line in `registry`."""
