"""One module for each command. They import the library inside functions, so `--help` is quick."""
