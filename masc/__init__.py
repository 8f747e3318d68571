"""Find, prove and stop skills that make a coder model write correct but slower code."""

from pathlib import Path

__version__ = "0.3.0"

# In a checkout, tasks/, agents/, detectors/ and probes/ stand beside this folder; a wheel nests them in it.
_ROOT = Path(__file__).parent.parent
if (_ROOT / "pyproject.toml").is_file() and (_ROOT / "tasks" / "suite").is_dir():
    __path__.append(str(_ROOT))
