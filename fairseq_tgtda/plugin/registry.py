"""Importing this module registers the plugin's tasks, criterion, optimizer, encoders and architectures with fairseq."""

from ..models import presets, rnnsearch  # noqa: F401
from . import criterion, detokenizer, encoder, multilingual, muon, scheduler, task  # noqa: F401
from .events import enable_events

enable_events()
