"""Saying the same thing in other words, and telling whether two texts do."""

import re

SYNONYMS = [
    ("cheapest", "lowest-priced"),
    ("booked", "reserved"),
    ("booking", "reservation"),
    ("flight", "connection"),
    ("shall", "should"),
    ("found", "located"),
]
OPENINGS = ["Certainly.", "All right.", "Of course, happy to help.", "Thanks for waiting."]
FILLERS = {"a", "an", "the", "i", "it", "is", "are", "was", "have", "has", "at", "on", "your"}
NEGATIONS = {"no", "not", "never"}
WORD = re.compile(r"\w+(?:-\w+)*")
_CHOICES = {word: group for group in SYNONYMS for word in group}


def reworded(text, random):
    def swap(match):
        return random.choice(_CHOICES.get(match[0], [match[0]]))

    return f"{random.choice(OPENINGS)} {WORD.sub(swap, text)}"


def meaning(text):
    return {_CHOICES.get(word, [word])[0] for word in WORD.findall(text.lower())} - FILLERS


def says(text, expected):
    """Whether `text` has all that `expected` has, and denies nothing more."""
    said, wanted = meaning(text), meaning(expected)
    return wanted <= said and said & NEGATIONS <= wanted


def sentences(text):
    return [sentence for sentence in re.split(r"(?<=[.!?])\s+|\n", text.strip()) if sentence]


def quotations(text):
    return re.findall(r'"([^"]+)"', text)
