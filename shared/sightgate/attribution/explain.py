"""One frame and one method, to an explanation. Only the heat map needs no torch."""

import numpy as np

from sightgate.arrays import Floats
from sightgate.attribution.methods import HEAT_MAP, Explanation, check_method
from sightgate.attribution.subject import Subject
from sightgate.errors import SightgateError
from sightgate.imaging.regions import focus


def explain(subject: Subject, method: str) -> Explanation:
    """A method that does not apply to this model gives an error as its explanation.

    The heat is a map of the subject's pixels.
    """
    if check_method(method) == HEAT_MAP:
        return Explanation(heat=focus(subject.scored.heat, subject.pixels))
    from sightgate.attribution import gradients, sampling

    maps = {
        "grad-cam": gradients.grad_cam,
        "saliency": gradients.saliency,
        "guided-backprop": gradients.guided_backprop,
        "integrated-gradients": gradients.integrated_gradients,
        "lime": sampling.lime,
        "shap": sampling.shap,
        "attention": gradients.attention,
    }
    try:
        if method == "feature-maps":
            return Explanation(picture=gradients.feature_maps(subject))
        return Explanation(heat=scale(maps[method](subject)))
    except SightgateError as error:
        return Explanation(error=str(error))


def scale(relevance: Floats) -> Floats:
    """0 for the median and below, 1 for the peak. The methods have no common zero."""
    raised = np.maximum(relevance - np.median(relevance), 0)
    return np.asarray(raised / (raised.max() or 1))
