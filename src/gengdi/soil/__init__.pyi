from .estimators import OrdinaryKriging as OrdinaryKriging
from .estimators import SoilRegressor as SoilRegressor
from .result import SoilResult as SoilResult
