"""Model observers."""
