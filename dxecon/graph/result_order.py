"""The order of a test's named results, where it goes without saying."""

from collections.abc import Sequence

_RANKS = {
    word: rank
    for rank, words in enumerate(
        [
            "positive high above abnormal likely",
            "moderate medium intermediate between borderline equivocal indeterminate inconclusive",
            "negative low below normal unlikely",
        ]
    )
    for word in words.split()
}


def named_order(results: Sequence[str]) -> list[int] | None:
    """The positions of results from the most positive down, if their names tell it."""
    ranks = [_RANKS.get(result.lower()) for result in results]
    if None in ranks or len(set(ranks)) < len(ranks):
        return None
    return sorted(range(len(results)), key=lambda at: _RANKS[results[at].lower()])
