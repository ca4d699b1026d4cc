"""What several tests share: real servers and browsers, a scripted model, and invented data."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
DATA = ROOT / "tests/data"
