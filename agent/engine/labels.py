"""Labels and nominal values are text. Here they get one spelling, and a number each."""

import re
from collections.abc import Iterable
from numbers import Real

WHOLE_DECIMAL = re.compile(r"(-?(?:0|[1-9]\d*))\.0+")


def label_text(value: object) -> str | None:
    """Return the one spelling of a label: 1, 1.0, "1" and "1.0" are all "1"."""
    if value is None or (isinstance(value, Real) and value != value):
        return None
    text = str(value).strip()
    if not isinstance(value, str) and text in ("True", "False"):
        return text.lower()
    whole = WHOLE_DECIMAL.fullmatch(text)
    return whole[1] if whole else text or None


class Vocabulary:
    """Numbers texts in the order of their first appearance, up to a limit."""

    def __init__(self, limit: int, texts: Iterable[str] = ()) -> None:
        self.limit = limit
        self.texts = list(texts)
        self._codes = {text: code for code, text in enumerate(self.texts)}

    def code(self, text: str) -> int:
        """Return the text's number. Texts that find no room all get `limit`."""
        code = self._codes.get(text)
        if code is None:
            code = len(self.texts)
            if code < self.limit:
                self._codes[text] = code
                self.texts.append(text)
        return code
