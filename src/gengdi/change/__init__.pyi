from .estimator import LandChangeModel as LandChangeModel
from .result import ChangeResult as ChangeResult
from .validation.baselines import Comparison as Comparison
from .validation.held_out import Validation as Validation
