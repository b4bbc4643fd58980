"""When to fit the support model again: often while it errs, rarely once it does not."""

# One correction says much to a model of a few labels, and little to one of thousands.
LABELS_PER_CORRECTION = 200


def is_due(*, labels_at_fit: int, labels_since: int, corrections_since: int) -> bool:
    """A correction is a label that differs from its proposal. With no fit yet, `labels_at_fit` is 0."""
    has_doubled = labels_since >= max(1, labels_at_fit)
    return has_doubled or corrections_since * LABELS_PER_CORRECTION > labels_at_fit
