"""The multi-class support vector machine (MSVM) of MSVM-CA."""
