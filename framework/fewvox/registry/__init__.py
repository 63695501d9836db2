"""Finding and validating plugins, and building recipes from them."""
