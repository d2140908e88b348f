from .result import ReserveResult as ReserveResult
