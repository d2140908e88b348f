from .estimator import ReserveModel as ReserveModel
from .result import ReserveResult as ReserveResult
