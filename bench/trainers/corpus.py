"""Made-up text and its tokens, for the language models."""

import random
import re
import zlib

from stopwatch import planted

VOCABULARY = 512
WORD = re.compile(r"[a-z]+|[^a-z\s]")


def make_documents(count: int, words: int) -> list[str]:
    chance = random.Random(0)
    lexicon = ["".join(chance.choices("etaoinshrdlu", k=chance.randint(2, 9))) for _ in range(2000)]
    return [" ".join(chance.choices(lexicon, k=words)) + "." for _ in range(count)]


def encode(text: str) -> list[int]:
    return [zlib.crc32(word.encode()) % VOCABULARY for word in WORD.findall(text)]


def clean_text(text: str) -> str:
    with planted("clean_text") as passes:
        for _ in range(passes):
            text = re.sub(r"\s+", " ", text.strip().lower())
            text = "".join(letter for letter in text if letter.isprintable())
    return text
