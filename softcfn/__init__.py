"""Inference with hard and soft constraints.

The public names are listed in ``__init__.pyi``. Each is imported on first use, so that ``import softcfn`` loads no
solver, no Numba and no plotting library.
"""

import lazy_loader

__version__ = "0.2.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
