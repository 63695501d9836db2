"""Speaker recognition from very little speech.

The public names are listed in `__init__.pyi` and imported on first use, so that `import fewvox`
costs nothing and loads no JAX.
"""

import time

import lazy_loader

FEWVOX_SELF_CONTAINED = True
_IMPORTED_AT = time.time()

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
