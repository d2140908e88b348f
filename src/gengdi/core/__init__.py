"""Errors, messages, notes, progress and the base of all settings."""
