"""A metric for dynamic.yaml."""


def wrong_links(learned, truth):
    """Return the number of pairs that only one of the two graphs joins, whatever the direction."""
    return (learned.skeleton != truth.skeleton).sum() // 2
