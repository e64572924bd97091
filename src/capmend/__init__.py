"""Check image captions, mend them, and write new ones.

`__init__.pyi` lists the public names. They load at first use, so scoring never imports torch.
"""

from lazy_loader import attach_stub

from capmend.support.privacy import disable_telemetry

disable_telemetry()
__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
