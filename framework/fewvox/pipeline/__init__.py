"""The one pipeline: clips → frames → background and voices → raw scores → scores."""
