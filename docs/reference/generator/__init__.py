"""What `generate.py` runs. Each page has a module, whose `paragraphs` yields its Markdown."""
