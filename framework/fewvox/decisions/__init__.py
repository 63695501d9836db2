"""Scores → decisions: when a clip gets a name, and when it is a stranger's."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
