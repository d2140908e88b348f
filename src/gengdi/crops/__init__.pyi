from .result import CropResult as CropResult
