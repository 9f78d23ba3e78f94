"""Text from outside, made safe to show."""


def printable(text: str) -> str:
    """Escape control characters, so that text from outside stays one harmless line."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
