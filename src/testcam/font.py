"""The font of all text that testcam draws."""

from importlib.resources import files

FONT_FILE = str(files("font_manrope") / "files" / "Manrope-SemiBold.ttf")
