from .result import BalanceResult as BalanceResult
