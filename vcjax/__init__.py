"""Visual concepts and compositional voting in JAX.

>>> import vcjax
>>> vcjax.train("labelled/", "runs/cars")  # doctest: +SKIP
>>> model = vcjax.load("runs/cars")  # doctest: +SKIP
>>> model.detect("street.jpg")  # doctest: +SKIP

The names in `__init__.pyi` are imported on first use, so that the pure packages, such as `vcjax.cluster`, stay
light.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
