from .result import SoilResult as SoilResult
