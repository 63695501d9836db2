"""Frames and voices → scores. It takes fitted states as values, and learns nothing."""
