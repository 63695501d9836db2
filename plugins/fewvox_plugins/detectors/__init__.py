"""The trained speech detector."""
