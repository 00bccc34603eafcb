"""Scores a reply from 1 to 5. It loses a point for every ten words."""


def evaluate(instance):
    words = len(instance["response"]["parts"][0]["text"].split())
    return {"score": max(1, 5 - words // 10), "explanation": f"{words} words"}
