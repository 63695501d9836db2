"""Recipes: TOML in, validated plugins out."""
