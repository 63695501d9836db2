"""Training a recipe's network."""
