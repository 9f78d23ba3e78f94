"""Labels and nominal values are text. Here they get one spelling, and a number each."""

import re
from collections.abc import Iterable, Sequence
from numbers import Real

import numpy as np

from agent.engine.arrays import Array

Labels = Sequence[str | None] | Array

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

    def peek(self, text: str) -> int:
        """Return the number that the text has, or would get."""
        return self._codes.get(text, len(self.texts))

    def encode(self, texts: Labels) -> Array:
        """Return the number of each text, and -1 for None."""
        codes = {text: -1 if text is None else self.code(text) for text in dict.fromkeys(texts)}
        return np.fromiter(map(codes.__getitem__, texts), np.int32, len(texts))

    def decode(self, codes: Array) -> Array:
        return np.array([*self.texts, None], object)[codes]
