"""Converts key presses to records that never reveal a typed character."""

from collections.abc import Collection

from testcam.storage.records import KeyEvent, TypingEvent

MODIFIERS = ("Ctrl", "Alt", "Shift", "Super")
NAMED_KEYS = frozenset(
    {
        "Return",
        "Tab",
        "Esc",
        "Backspace",
        "Delete",
        "Insert",
        "Home",
        "End",
        "PageUp",
        "PageDown",
        "Left",
        "Right",
        "Up",
        "Down",
        "Menu",
        "Print",
        *(f"F{n}" for n in range(1, 25)),
    }
)


def make_key_event(t: float, key: str, modifiers: Collection[str]) -> KeyEvent | TypingEvent:
    """Return a `KeyEvent` for a named key or a chord, and an anonymous `TypingEvent` otherwise.

    `key` is a name from `NAMED_KEYS`, or the character on the key, or empty if it is unknown.
    """
    is_chord = "AltGr" not in modifiers and any(
        name in modifiers for name in ("Ctrl", "Alt", "Super")
    )
    if key in NAMED_KEYS:
        key_name = key
    elif is_chord and len(key) == 1 and key.isprintable():
        key_name = "Space" if key == " " else key.upper()
    else:
        return TypingEvent(t)
    return KeyEvent(t, "+".join([*(name for name in MODIFIERS if name in modifiers), key_name]))
