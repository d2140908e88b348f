"""Errors, messages, notes, progress and the base of all settings."""

from gengdi.core.errors import InputError, Problems, about, located
from gengdi.core.messages import (
    NONE,
    Joined,
    Message,
    Notes,
    Quoted,
    Text,
    listing,
    sentences,
    translate,
)
