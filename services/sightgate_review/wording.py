"""Reasons in an operator's words. A reason's own text, with its figures, is shown below."""

from sightgate.v1 import events_pb2 as pb

_HEADLINES = {
    "alignment": "The part is not where the reference picture has it",
    "assist": "Yours to decide",
    "blur": "The picture is blurred",
    "borderline": "Too close to call",
    "bound_not_met": "The model is not yet trusted to pass parts alone",
    "brightness": "The lighting is wrong",
    "changeover": "The line was changing product",
    "channels": "The camera's colour mode is wrong",
    "colour_cast": "The colours are off",
    "contrast": "The contrast is wrong",
    "dead_letter": "A service could not handle the picture",
    "dead_pixels": "The picture has specks",
    "defect": "The model sees a defect",
    "disagreement": "The model's members disagree",
    "error": "The system had a fault",
    "late": "The decision came too late",
    "seen_before": "This part was rejected or doubted before",
    "layout": "Something may be missing, extra or the wrong size",
    "metadata": "The model was not verified for this camera or product",
    "missing_view": "A camera sent no picture",
    "mixed_recipes": "The recipe changed while the part was passing",
    "motion": "The picture is smeared",
    "no_model": "The line has no model yet",
    "noise": "The picture is noisy",
    "novel": "The model has not seen anything like this",
    "position": "The part is out of place",
    "reinspect": "To be presented again",
    "reviewed": "Decided by a person",
    "rotation": "The part is turned",
    "size": "The picture has the wrong size",
    "stopped": "The line was stopped",
    "uncertain": "The model is unsure",
    "undone": "An answer was taken back",
    "uneven_light": "The light is uneven",
    "unfamiliar": "The picture is unlike those that the model knows",
    "unknown_view": "The picture came from an unknown camera",
    "unreadable": "The picture cannot be read",
    "wrong_product": "The part is of another product",
}
# For the causes whose own text names none.
_REMEDIES = {
    "changeover": "Present the parts again when the line runs their product.",
    "dead_letter": "Run `sightgate dead-letters` to see what failed.",
    "error": "Check the services' logs.",
    "late": "Check that every service is running and keeping up.",
    "missing_view": "Check the camera's trigger, power and cable.",
    "mixed_recipes": "Nothing needs repair.",
    "stopped": "Put right what the line was stopped for, and resume it.",
    "unknown_view": "Check the camera's file names or upload address.",
    "unreadable": "Check the camera's file format and its connection.",
    "wrong_product": "Change the line over, or correct what the sender names.",
}


def describe(reason: pb.Reason) -> dict[str, str]:
    headline = _HEADLINES.get(reason.code, "The picture is outside what the model was verified for")
    return {"code": reason.code, "headline": headline, "text": reason.text[:1].upper() + reason.text[1:]}


def describe_cause(reason: pb.Reason) -> dict[str, str]:
    described = describe(reason)
    return described | {"text": f"{described['text']} {_REMEDIES.get(reason.code, '')}".strip()}
