"""The gate's first level: a small offline model that reads a skill in milliseconds."""

from masc.detectors.screen.model import Screen
from masc.detectors.screen.storage import load_screen, save_screen, shipped_screen

__all__ = ["Screen", "load_screen", "save_screen", "shipped_screen"]
