"""Every setting, in forms that follow from the settings classes."""
