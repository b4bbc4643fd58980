import datetime

from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Outcome(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    OUTCOME_UNSPECIFIED: _ClassVar[Outcome]
    OUTCOME_REVIEW: _ClassVar[Outcome]
    OUTCOME_REJECT: _ClassVar[Outcome]
    OUTCOME_PASS: _ClassVar[Outcome]

class Action(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ACTION_UNSPECIFIED: _ClassVar[Action]
    ACTION_RAISE_AUDIT_RATE: _ClassVar[Action]
    ACTION_HOLD: _ClassVar[Action]
OUTCOME_UNSPECIFIED: Outcome
OUTCOME_REVIEW: Outcome
OUTCOME_REJECT: Outcome
OUTCOME_PASS: Outcome
ACTION_UNSPECIFIED: Action
ACTION_RAISE_AUDIT_RATE: Action
ACTION_HOLD: Action

class Reason(_message.Message):
    __slots__ = ("code", "text")
    CODE_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    code: str
    text: str
    def __init__(self, code: _Optional[str] = ..., text: _Optional[str] = ...) -> None: ...

class Frame(_message.Message):
    __slots__ = ("id", "inspection", "line", "part", "view", "recipe", "key", "captured_at", "deadline", "is_case", "metadata", "first_inspection", "earlier_inspections", "barred_by", "product")
    class MetadataEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    ID_FIELD_NUMBER: _ClassVar[int]
    INSPECTION_FIELD_NUMBER: _ClassVar[int]
    LINE_FIELD_NUMBER: _ClassVar[int]
    PART_FIELD_NUMBER: _ClassVar[int]
    VIEW_FIELD_NUMBER: _ClassVar[int]
    RECIPE_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    CAPTURED_AT_FIELD_NUMBER: _ClassVar[int]
    DEADLINE_FIELD_NUMBER: _ClassVar[int]
    IS_CASE_FIELD_NUMBER: _ClassVar[int]
    METADATA_FIELD_NUMBER: _ClassVar[int]
    FIRST_INSPECTION_FIELD_NUMBER: _ClassVar[int]
    EARLIER_INSPECTIONS_FIELD_NUMBER: _ClassVar[int]
    BARRED_BY_FIELD_NUMBER: _ClassVar[int]
    PRODUCT_FIELD_NUMBER: _ClassVar[int]
    id: str
    inspection: str
    line: str
    part: str
    view: str
    recipe: str
    key: str
    captured_at: _timestamp_pb2.Timestamp
    deadline: _timestamp_pb2.Timestamp
    is_case: bool
    metadata: _containers.ScalarMap[str, str]
    first_inspection: str
    earlier_inspections: _containers.RepeatedScalarFieldContainer[str]
    barred_by: str
    product: str
    def __init__(self, id: _Optional[str] = ..., inspection: _Optional[str] = ..., line: _Optional[str] = ..., part: _Optional[str] = ..., view: _Optional[str] = ..., recipe: _Optional[str] = ..., key: _Optional[str] = ..., captured_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., deadline: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., is_case: _Optional[bool] = ..., metadata: _Optional[_Mapping[str, str]] = ..., first_inspection: _Optional[str] = ..., earlier_inspections: _Optional[_Iterable[str]] = ..., barred_by: _Optional[str] = ..., product: _Optional[str] = ...) -> None: ...

class PartArrived(_message.Message):
    __slots__ = ("inspection", "line", "part", "arrived_at")
    INSPECTION_FIELD_NUMBER: _ClassVar[int]
    LINE_FIELD_NUMBER: _ClassVar[int]
    PART_FIELD_NUMBER: _ClassVar[int]
    ARRIVED_AT_FIELD_NUMBER: _ClassVar[int]
    inspection: str
    line: str
    part: str
    arrived_at: _timestamp_pb2.Timestamp
    def __init__(self, inspection: _Optional[str] = ..., line: _Optional[str] = ..., part: _Optional[str] = ..., arrived_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class FrameCaptured(_message.Message):
    __slots__ = ("frame", "doubts")
    FRAME_FIELD_NUMBER: _ClassVar[int]
    DOUBTS_FIELD_NUMBER: _ClassVar[int]
    frame: Frame
    doubts: _containers.RepeatedCompositeFieldContainer[Reason]
    def __init__(self, frame: _Optional[_Union[Frame, _Mapping]] = ..., doubts: _Optional[_Iterable[_Union[Reason, _Mapping]]] = ...) -> None: ...

class FrameStats(_message.Message):
    __slots__ = ("width", "height", "chroma", "brightness", "sharpness", "contrast", "noise", "specks", "light_across", "light_down", "smear_straight", "smear_diagonal", "red", "blue", "centre_across", "centre_down", "slant", "colour_noise")
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    CHROMA_FIELD_NUMBER: _ClassVar[int]
    BRIGHTNESS_FIELD_NUMBER: _ClassVar[int]
    SHARPNESS_FIELD_NUMBER: _ClassVar[int]
    CONTRAST_FIELD_NUMBER: _ClassVar[int]
    NOISE_FIELD_NUMBER: _ClassVar[int]
    SPECKS_FIELD_NUMBER: _ClassVar[int]
    LIGHT_ACROSS_FIELD_NUMBER: _ClassVar[int]
    LIGHT_DOWN_FIELD_NUMBER: _ClassVar[int]
    SMEAR_STRAIGHT_FIELD_NUMBER: _ClassVar[int]
    SMEAR_DIAGONAL_FIELD_NUMBER: _ClassVar[int]
    RED_FIELD_NUMBER: _ClassVar[int]
    BLUE_FIELD_NUMBER: _ClassVar[int]
    CENTRE_ACROSS_FIELD_NUMBER: _ClassVar[int]
    CENTRE_DOWN_FIELD_NUMBER: _ClassVar[int]
    SLANT_FIELD_NUMBER: _ClassVar[int]
    COLOUR_NOISE_FIELD_NUMBER: _ClassVar[int]
    width: int
    height: int
    chroma: float
    brightness: float
    sharpness: float
    contrast: float
    noise: float
    specks: float
    light_across: float
    light_down: float
    smear_straight: float
    smear_diagonal: float
    red: float
    blue: float
    centre_across: float
    centre_down: float
    slant: float
    colour_noise: float
    def __init__(self, width: _Optional[int] = ..., height: _Optional[int] = ..., chroma: _Optional[float] = ..., brightness: _Optional[float] = ..., sharpness: _Optional[float] = ..., contrast: _Optional[float] = ..., noise: _Optional[float] = ..., specks: _Optional[float] = ..., light_across: _Optional[float] = ..., light_down: _Optional[float] = ..., smear_straight: _Optional[float] = ..., smear_diagonal: _Optional[float] = ..., red: _Optional[float] = ..., blue: _Optional[float] = ..., centre_across: _Optional[float] = ..., centre_down: _Optional[float] = ..., slant: _Optional[float] = ..., colour_noise: _Optional[float] = ...) -> None: ...

class FrameVerified(_message.Message):
    __slots__ = ("frame", "stats", "doubts", "in_domain")
    FRAME_FIELD_NUMBER: _ClassVar[int]
    STATS_FIELD_NUMBER: _ClassVar[int]
    DOUBTS_FIELD_NUMBER: _ClassVar[int]
    IN_DOMAIN_FIELD_NUMBER: _ClassVar[int]
    frame: Frame
    stats: FrameStats
    doubts: _containers.RepeatedCompositeFieldContainer[Reason]
    in_domain: bool
    def __init__(self, frame: _Optional[_Union[Frame, _Mapping]] = ..., stats: _Optional[_Union[FrameStats, _Mapping]] = ..., doubts: _Optional[_Iterable[_Union[Reason, _Mapping]]] = ..., in_domain: _Optional[bool] = ...) -> None: ...

class MemberAnswer(_message.Message):
    __slots__ = ("name", "label", "confidence", "entropy", "spread")
    NAME_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    CONFIDENCE_FIELD_NUMBER: _ClassVar[int]
    ENTROPY_FIELD_NUMBER: _ClassVar[int]
    SPREAD_FIELD_NUMBER: _ClassVar[int]
    name: str
    label: str
    confidence: float
    entropy: float
    spread: float
    def __init__(self, name: _Optional[str] = ..., label: _Optional[str] = ..., confidence: _Optional[float] = ..., entropy: _Optional[float] = ..., spread: _Optional[float] = ...) -> None: ...

class Evidence(_message.Message):
    __slots__ = ("label", "defect_label", "defect_score", "novelty", "confidence", "entropy", "spread", "disagreement", "probabilities", "members", "layout")
    class ProbabilitiesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    LABEL_FIELD_NUMBER: _ClassVar[int]
    DEFECT_LABEL_FIELD_NUMBER: _ClassVar[int]
    DEFECT_SCORE_FIELD_NUMBER: _ClassVar[int]
    NOVELTY_FIELD_NUMBER: _ClassVar[int]
    CONFIDENCE_FIELD_NUMBER: _ClassVar[int]
    ENTROPY_FIELD_NUMBER: _ClassVar[int]
    SPREAD_FIELD_NUMBER: _ClassVar[int]
    DISAGREEMENT_FIELD_NUMBER: _ClassVar[int]
    PROBABILITIES_FIELD_NUMBER: _ClassVar[int]
    MEMBERS_FIELD_NUMBER: _ClassVar[int]
    LAYOUT_FIELD_NUMBER: _ClassVar[int]
    label: str
    defect_label: str
    defect_score: float
    novelty: float
    confidence: float
    entropy: float
    spread: float
    disagreement: float
    probabilities: _containers.ScalarMap[str, float]
    members: _containers.RepeatedCompositeFieldContainer[MemberAnswer]
    layout: float
    def __init__(self, label: _Optional[str] = ..., defect_label: _Optional[str] = ..., defect_score: _Optional[float] = ..., novelty: _Optional[float] = ..., confidence: _Optional[float] = ..., entropy: _Optional[float] = ..., spread: _Optional[float] = ..., disagreement: _Optional[float] = ..., probabilities: _Optional[_Mapping[str, float]] = ..., members: _Optional[_Iterable[_Union[MemberAnswer, _Mapping]]] = ..., layout: _Optional[float] = ...) -> None: ...

class HeatMap(_message.Message):
    __slots__ = ("rows", "columns", "levels")
    ROWS_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    LEVELS_FIELD_NUMBER: _ClassVar[int]
    rows: int
    columns: int
    levels: bytes
    def __init__(self, rows: _Optional[int] = ..., columns: _Optional[int] = ..., levels: _Optional[bytes] = ...) -> None: ...

class FrameScored(_message.Message):
    __slots__ = ("verified", "model", "evidence", "heat", "doubts", "signature")
    VERIFIED_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    EVIDENCE_FIELD_NUMBER: _ClassVar[int]
    HEAT_FIELD_NUMBER: _ClassVar[int]
    DOUBTS_FIELD_NUMBER: _ClassVar[int]
    SIGNATURE_FIELD_NUMBER: _ClassVar[int]
    verified: FrameVerified
    model: str
    evidence: Evidence
    heat: HeatMap
    doubts: _containers.RepeatedCompositeFieldContainer[Reason]
    signature: bytes
    def __init__(self, verified: _Optional[_Union[FrameVerified, _Mapping]] = ..., model: _Optional[str] = ..., evidence: _Optional[_Union[Evidence, _Mapping]] = ..., heat: _Optional[_Union[HeatMap, _Mapping]] = ..., doubts: _Optional[_Iterable[_Union[Reason, _Mapping]]] = ..., signature: _Optional[bytes] = ...) -> None: ...

class FrameResult(_message.Message):
    __slots__ = ("frame", "outcome", "label", "reasons", "stats", "evidence", "heat", "signature")
    FRAME_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    REASONS_FIELD_NUMBER: _ClassVar[int]
    STATS_FIELD_NUMBER: _ClassVar[int]
    EVIDENCE_FIELD_NUMBER: _ClassVar[int]
    HEAT_FIELD_NUMBER: _ClassVar[int]
    SIGNATURE_FIELD_NUMBER: _ClassVar[int]
    frame: Frame
    outcome: Outcome
    label: str
    reasons: _containers.RepeatedCompositeFieldContainer[Reason]
    stats: FrameStats
    evidence: Evidence
    heat: HeatMap
    signature: bytes
    def __init__(self, frame: _Optional[_Union[Frame, _Mapping]] = ..., outcome: _Optional[_Union[Outcome, str]] = ..., label: _Optional[str] = ..., reasons: _Optional[_Iterable[_Union[Reason, _Mapping]]] = ..., stats: _Optional[_Union[FrameStats, _Mapping]] = ..., evidence: _Optional[_Union[Evidence, _Mapping]] = ..., heat: _Optional[_Union[HeatMap, _Mapping]] = ..., signature: _Optional[bytes] = ...) -> None: ...

class Decision(_message.Message):
    __slots__ = ("inspection", "revision", "line", "part", "recipe", "model", "outcome", "label", "reasons", "drives_gate", "awaits_person", "decided_by", "captured_at", "deadline", "decided_at", "frames", "review", "product")
    INSPECTION_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    LINE_FIELD_NUMBER: _ClassVar[int]
    PART_FIELD_NUMBER: _ClassVar[int]
    RECIPE_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    REASONS_FIELD_NUMBER: _ClassVar[int]
    DRIVES_GATE_FIELD_NUMBER: _ClassVar[int]
    AWAITS_PERSON_FIELD_NUMBER: _ClassVar[int]
    DECIDED_BY_FIELD_NUMBER: _ClassVar[int]
    CAPTURED_AT_FIELD_NUMBER: _ClassVar[int]
    DEADLINE_FIELD_NUMBER: _ClassVar[int]
    DECIDED_AT_FIELD_NUMBER: _ClassVar[int]
    FRAMES_FIELD_NUMBER: _ClassVar[int]
    REVIEW_FIELD_NUMBER: _ClassVar[int]
    PRODUCT_FIELD_NUMBER: _ClassVar[int]
    inspection: str
    revision: int
    line: str
    part: str
    recipe: str
    model: str
    outcome: Outcome
    label: str
    reasons: _containers.RepeatedCompositeFieldContainer[Reason]
    drives_gate: bool
    awaits_person: bool
    decided_by: str
    captured_at: _timestamp_pb2.Timestamp
    deadline: _timestamp_pb2.Timestamp
    decided_at: _timestamp_pb2.Timestamp
    frames: _containers.RepeatedCompositeFieldContainer[FrameResult]
    review: str
    product: str
    def __init__(self, inspection: _Optional[str] = ..., revision: _Optional[int] = ..., line: _Optional[str] = ..., part: _Optional[str] = ..., recipe: _Optional[str] = ..., model: _Optional[str] = ..., outcome: _Optional[_Union[Outcome, str]] = ..., label: _Optional[str] = ..., reasons: _Optional[_Iterable[_Union[Reason, _Mapping]]] = ..., drives_gate: _Optional[bool] = ..., awaits_person: _Optional[bool] = ..., decided_by: _Optional[str] = ..., captured_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., deadline: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., decided_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., frames: _Optional[_Iterable[_Union[FrameResult, _Mapping]]] = ..., review: _Optional[str] = ..., product: _Optional[str] = ...) -> None: ...

class Box(_message.Message):
    __slots__ = ("left", "top", "right", "bottom")
    LEFT_FIELD_NUMBER: _ClassVar[int]
    TOP_FIELD_NUMBER: _ClassVar[int]
    RIGHT_FIELD_NUMBER: _ClassVar[int]
    BOTTOM_FIELD_NUMBER: _ClassVar[int]
    left: int
    top: int
    right: int
    bottom: int
    def __init__(self, left: _Optional[int] = ..., top: _Optional[int] = ..., right: _Optional[int] = ..., bottom: _Optional[int] = ...) -> None: ...

class ExplanationRequested(_message.Message):
    __slots__ = ("frame", "method")
    FRAME_FIELD_NUMBER: _ClassVar[int]
    METHOD_FIELD_NUMBER: _ClassVar[int]
    frame: Frame
    method: str
    def __init__(self, frame: _Optional[_Union[Frame, _Mapping]] = ..., method: _Optional[str] = ...) -> None: ...

class FrameExplained(_message.Message):
    __slots__ = ("frame", "overlay_key", "method", "mask_key", "boxes")
    FRAME_FIELD_NUMBER: _ClassVar[int]
    OVERLAY_KEY_FIELD_NUMBER: _ClassVar[int]
    METHOD_FIELD_NUMBER: _ClassVar[int]
    MASK_KEY_FIELD_NUMBER: _ClassVar[int]
    BOXES_FIELD_NUMBER: _ClassVar[int]
    frame: Frame
    overlay_key: str
    method: str
    mask_key: str
    boxes: _containers.RepeatedCompositeFieldContainer[Box]
    def __init__(self, frame: _Optional[_Union[Frame, _Mapping]] = ..., overlay_key: _Optional[str] = ..., method: _Optional[str] = ..., mask_key: _Optional[str] = ..., boxes: _Optional[_Iterable[_Union[Box, _Mapping]]] = ...) -> None: ...

class ReviewSubmitted(_message.Message):
    __slots__ = ("inspection", "revision", "reviewer", "outcome", "label", "id", "seconded_by", "reinspect")
    INSPECTION_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    REVIEWER_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    SECONDED_BY_FIELD_NUMBER: _ClassVar[int]
    REINSPECT_FIELD_NUMBER: _ClassVar[int]
    inspection: str
    revision: int
    reviewer: str
    outcome: Outcome
    label: str
    id: str
    seconded_by: str
    reinspect: bool
    def __init__(self, inspection: _Optional[str] = ..., revision: _Optional[int] = ..., reviewer: _Optional[str] = ..., outcome: _Optional[_Union[Outcome, str]] = ..., label: _Optional[str] = ..., id: _Optional[str] = ..., seconded_by: _Optional[str] = ..., reinspect: _Optional[bool] = ...) -> None: ...

class LabelProposed(_message.Message):
    __slots__ = ("inspection", "label", "turn")
    INSPECTION_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    TURN_FIELD_NUMBER: _ClassVar[int]
    inspection: str
    label: str
    turn: int
    def __init__(self, inspection: _Optional[str] = ..., label: _Optional[str] = ..., turn: _Optional[int] = ...) -> None: ...

class LabelDoubted(_message.Message):
    __slots__ = ("inspection", "line", "label")
    INSPECTION_FIELD_NUMBER: _ClassVar[int]
    LINE_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    inspection: str
    line: str
    label: str
    def __init__(self, inspection: _Optional[str] = ..., line: _Optional[str] = ..., label: _Optional[str] = ...) -> None: ...

class ModelReleased(_message.Message):
    __slots__ = ("line", "model", "replaces", "approved_by", "is_rollback", "released_at", "product")
    LINE_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    REPLACES_FIELD_NUMBER: _ClassVar[int]
    APPROVED_BY_FIELD_NUMBER: _ClassVar[int]
    IS_ROLLBACK_FIELD_NUMBER: _ClassVar[int]
    RELEASED_AT_FIELD_NUMBER: _ClassVar[int]
    PRODUCT_FIELD_NUMBER: _ClassVar[int]
    line: str
    model: str
    replaces: str
    approved_by: str
    is_rollback: bool
    released_at: _timestamp_pb2.Timestamp
    product: str
    def __init__(self, line: _Optional[str] = ..., model: _Optional[str] = ..., replaces: _Optional[str] = ..., approved_by: _Optional[str] = ..., is_rollback: _Optional[bool] = ..., released_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., product: _Optional[str] = ...) -> None: ...

class FrameObserved(_message.Message):
    __slots__ = ("result", "outcome", "model")
    RESULT_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    result: FrameResult
    outcome: Outcome
    model: str
    def __init__(self, result: _Optional[_Union[FrameResult, _Mapping]] = ..., outcome: _Optional[_Union[Outcome, str]] = ..., model: _Optional[str] = ...) -> None: ...

class Chart(_message.Message):
    __slots__ = ("title", "values", "limits")
    class LimitsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    TITLE_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    LIMITS_FIELD_NUMBER: _ClassVar[int]
    title: str
    values: _containers.RepeatedScalarFieldContainer[float]
    limits: _containers.ScalarMap[str, float]
    def __init__(self, title: _Optional[str] = ..., values: _Optional[_Iterable[float]] = ..., limits: _Optional[_Mapping[str, float]] = ...) -> None: ...

class AlertRaised(_message.Message):
    __slots__ = ("id", "kind", "line", "inspection", "text", "raised_at", "view", "action", "chart", "product")
    ID_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    LINE_FIELD_NUMBER: _ClassVar[int]
    INSPECTION_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    RAISED_AT_FIELD_NUMBER: _ClassVar[int]
    VIEW_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    CHART_FIELD_NUMBER: _ClassVar[int]
    PRODUCT_FIELD_NUMBER: _ClassVar[int]
    id: str
    kind: str
    line: str
    inspection: str
    text: str
    raised_at: _timestamp_pb2.Timestamp
    view: str
    action: Action
    chart: Chart
    product: str
    def __init__(self, id: _Optional[str] = ..., kind: _Optional[str] = ..., line: _Optional[str] = ..., inspection: _Optional[str] = ..., text: _Optional[str] = ..., raised_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., view: _Optional[str] = ..., action: _Optional[_Union[Action, str]] = ..., chart: _Optional[_Union[Chart, _Mapping]] = ..., product: _Optional[str] = ...) -> None: ...

class DeadLetter(_message.Message):
    __slots__ = ("topic", "key", "value", "headers", "handler", "cause", "failed_at")
    class HeadersEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    TOPIC_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    HEADERS_FIELD_NUMBER: _ClassVar[int]
    HANDLER_FIELD_NUMBER: _ClassVar[int]
    CAUSE_FIELD_NUMBER: _ClassVar[int]
    FAILED_AT_FIELD_NUMBER: _ClassVar[int]
    topic: str
    key: bytes
    value: bytes
    headers: _containers.ScalarMap[str, str]
    handler: str
    cause: str
    failed_at: _timestamp_pb2.Timestamp
    def __init__(self, topic: _Optional[str] = ..., key: _Optional[bytes] = ..., value: _Optional[bytes] = ..., headers: _Optional[_Mapping[str, str]] = ..., handler: _Optional[str] = ..., cause: _Optional[str] = ..., failed_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class Tick(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
