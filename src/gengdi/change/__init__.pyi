from .result import ChangeResult as ChangeResult
