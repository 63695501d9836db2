"""The `fewvox` command: it parses, calls the library, and prints."""
