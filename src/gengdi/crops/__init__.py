"""What grows where: from an image and labelled fields to a crop map and planted areas."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
