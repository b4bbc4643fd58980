"""The ways to explain an answer, as people are offered them."""

from dataclasses import dataclass

from sightgate.arrays import Floats, Pixels
from sightgate.errors import SightgateError

HEAT_MAP = "heat-map"


@dataclass(frozen=True)
class Method:
    title: str
    description: str


@dataclass(frozen=True, kw_only=True)
class Explanation:
    """Exactly one of the three is set."""

    # 0 to 1, on any grid, stretched over the whole frame.
    heat: Floats | None = None
    # RGB, to be shown beside the frame.
    picture: Pixels | None = None
    error: str | None = None


ON_REQUEST = {
    "grad-cam": Method("Grad-CAM", "The patches whose last-layer features raise the score, found from gradients."),
    "saliency": Method("Saliency", "The pixels where a small change would move the score most."),
    "guided-backprop": Method("Guided backpropagation", "The edges and spots that excite the network."),
    "integrated-gradients": Method("Integrated gradients", "What each pixel adds on the way from a neutral frame."),
    "lime": Method("LIME", "The regions that matter when random ones are covered up."),
    "shap": Method("SHAP", "Each region's fair share of the score, estimated by covering regions up."),
    "feature-maps": Method("Feature maps", "What each member sees: its eight channels that weigh most in the score."),
    "attention": Method("Attention", "Where a transformer member looks from the most suspect patches."),
}
METHODS = {
    HEAT_MAP: Method("Heat map", "The model's own map of the patches, narrowed to the pixels that stand out."),
    **ON_REQUEST,
}


def check_method(name: str) -> str:
    if name not in METHODS:
        raise SightgateError(f"There is no method {name!r}. The methods are {', '.join(METHODS)}.")
    return name
