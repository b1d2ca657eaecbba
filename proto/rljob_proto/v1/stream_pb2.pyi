from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ActorMessage(_message.Message):
    __slots__ = ("hello", "experience", "evaluation", "failure", "question", "usage", "working", "remark")
    HELLO_FIELD_NUMBER: _ClassVar[int]
    EXPERIENCE_FIELD_NUMBER: _ClassVar[int]
    EVALUATION_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    QUESTION_FIELD_NUMBER: _ClassVar[int]
    USAGE_FIELD_NUMBER: _ClassVar[int]
    WORKING_FIELD_NUMBER: _ClassVar[int]
    REMARK_FIELD_NUMBER: _ClassVar[int]
    hello: Hello
    experience: Experience
    evaluation: Evaluation
    failure: Failure
    question: Question
    usage: str
    working: Working
    remark: Remark
    def __init__(self, hello: _Optional[_Union[Hello, _Mapping]] = ..., experience: _Optional[_Union[Experience, _Mapping]] = ..., evaluation: _Optional[_Union[Evaluation, _Mapping]] = ..., failure: _Optional[_Union[Failure, _Mapping]] = ..., question: _Optional[_Union[Question, _Mapping]] = ..., usage: _Optional[str] = ..., working: _Optional[_Union[Working, _Mapping]] = ..., remark: _Optional[_Union[Remark, _Mapping]] = ...) -> None: ...

class Remark(_message.Message):
    __slots__ = ("text",)
    TEXT_FIELD_NUMBER: _ClassVar[int]
    text: str
    def __init__(self, text: _Optional[str] = ...) -> None: ...

class Working(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class LearnerMessages(_message.Message):
    __slots__ = ("messages",)
    MESSAGES_FIELD_NUMBER: _ClassVar[int]
    messages: _containers.RepeatedCompositeFieldContainer[LearnerMessage]
    def __init__(self, messages: _Optional[_Iterable[_Union[LearnerMessage, _Mapping]]] = ...) -> None: ...

class LearnerMessage(_message.Message):
    __slots__ = ("welcome", "weights", "credit", "evaluate", "redirect", "answer")
    WELCOME_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    CREDIT_FIELD_NUMBER: _ClassVar[int]
    EVALUATE_FIELD_NUMBER: _ClassVar[int]
    REDIRECT_FIELD_NUMBER: _ClassVar[int]
    ANSWER_FIELD_NUMBER: _ClassVar[int]
    welcome: Welcome
    weights: WeightsChunk
    credit: Credit
    evaluate: Evaluate
    redirect: Redirect
    answer: Answer
    def __init__(self, welcome: _Optional[_Union[Welcome, _Mapping]] = ..., weights: _Optional[_Union[WeightsChunk, _Mapping]] = ..., credit: _Optional[_Union[Credit, _Mapping]] = ..., evaluate: _Optional[_Union[Evaluate, _Mapping]] = ..., redirect: _Optional[_Union[Redirect, _Mapping]] = ..., answer: _Optional[_Union[Answer, _Mapping]] = ...) -> None: ...

class Array(_message.Message):
    __slots__ = ("dtype", "shape", "data", "lz4", "row_sizes")
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    LZ4_FIELD_NUMBER: _ClassVar[int]
    ROW_SIZES_FIELD_NUMBER: _ClassVar[int]
    dtype: str
    shape: _containers.RepeatedScalarFieldContainer[int]
    data: bytes
    lz4: bool
    row_sizes: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, dtype: _Optional[str] = ..., shape: _Optional[_Iterable[int]] = ..., data: _Optional[bytes] = ..., lz4: _Optional[bool] = ..., row_sizes: _Optional[_Iterable[int]] = ...) -> None: ...

class Arrays(_message.Message):
    __slots__ = ("arrays",)
    ARRAYS_FIELD_NUMBER: _ClassVar[int]
    arrays: _containers.RepeatedCompositeFieldContainer[Array]
    def __init__(self, arrays: _Optional[_Iterable[_Union[Array, _Mapping]]] = ...) -> None: ...

class Hello(_message.Message):
    __slots__ = ("protocol_version", "name", "agents", "bfloat16", "same_step_autoreset", "state_space", "integer_attributes", "group", "task", "lends_environments", "seat", "provenance")
    PROTOCOL_VERSION_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    AGENTS_FIELD_NUMBER: _ClassVar[int]
    BFLOAT16_FIELD_NUMBER: _ClassVar[int]
    SAME_STEP_AUTORESET_FIELD_NUMBER: _ClassVar[int]
    STATE_SPACE_FIELD_NUMBER: _ClassVar[int]
    INTEGER_ATTRIBUTES_FIELD_NUMBER: _ClassVar[int]
    GROUP_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    LENDS_ENVIRONMENTS_FIELD_NUMBER: _ClassVar[int]
    SEAT_FIELD_NUMBER: _ClassVar[int]
    PROVENANCE_FIELD_NUMBER: _ClassVar[int]
    protocol_version: int
    name: str
    agents: str
    bfloat16: bool
    same_step_autoreset: bool
    state_space: str
    integer_attributes: _containers.RepeatedScalarFieldContainer[str]
    group: str
    task: str
    lends_environments: bool
    seat: int
    provenance: str
    def __init__(self, protocol_version: _Optional[int] = ..., name: _Optional[str] = ..., agents: _Optional[str] = ..., bfloat16: _Optional[bool] = ..., same_step_autoreset: _Optional[bool] = ..., state_space: _Optional[str] = ..., integer_attributes: _Optional[_Iterable[str]] = ..., group: _Optional[str] = ..., task: _Optional[str] = ..., lends_environments: _Optional[bool] = ..., seat: _Optional[int] = ..., provenance: _Optional[str] = ...) -> None: ...

class Welcome(_message.Message):
    __slots__ = ("slot", "restart", "envs", "policies", "wrapper_statistics", "examples", "in_rounds")
    SLOT_FIELD_NUMBER: _ClassVar[int]
    RESTART_FIELD_NUMBER: _ClassVar[int]
    ENVS_FIELD_NUMBER: _ClassVar[int]
    POLICIES_FIELD_NUMBER: _ClassVar[int]
    WRAPPER_STATISTICS_FIELD_NUMBER: _ClassVar[int]
    EXAMPLES_FIELD_NUMBER: _ClassVar[int]
    IN_ROUNDS_FIELD_NUMBER: _ClassVar[int]
    slot: int
    restart: int
    envs: int
    policies: _containers.RepeatedScalarFieldContainer[str]
    wrapper_statistics: str
    examples: _containers.RepeatedCompositeFieldContainer[Answer]
    in_rounds: bool
    def __init__(self, slot: _Optional[int] = ..., restart: _Optional[int] = ..., envs: _Optional[int] = ..., policies: _Optional[_Iterable[str]] = ..., wrapper_statistics: _Optional[str] = ..., examples: _Optional[_Iterable[_Union[Answer, _Mapping]]] = ..., in_rounds: _Optional[bool] = ...) -> None: ...

class WeightsChunk(_message.Message):
    __slots__ = ("data", "contents", "version", "opponent", "policies")
    DATA_FIELD_NUMBER: _ClassVar[int]
    CONTENTS_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    OPPONENT_FIELD_NUMBER: _ClassVar[int]
    POLICIES_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    contents: str
    version: int
    opponent: int
    policies: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, data: _Optional[bytes] = ..., contents: _Optional[str] = ..., version: _Optional[int] = ..., opponent: _Optional[int] = ..., policies: _Optional[_Iterable[str]] = ...) -> None: ...

class Credit(_message.Message):
    __slots__ = ("rank", "actors", "scheduled", "opponents")
    class ScheduledEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    class OpponentsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: float
        def __init__(self, key: _Optional[int] = ..., value: _Optional[float] = ...) -> None: ...
    RANK_FIELD_NUMBER: _ClassVar[int]
    ACTORS_FIELD_NUMBER: _ClassVar[int]
    SCHEDULED_FIELD_NUMBER: _ClassVar[int]
    OPPONENTS_FIELD_NUMBER: _ClassVar[int]
    rank: int
    actors: int
    scheduled: _containers.ScalarMap[str, float]
    opponents: _containers.ScalarMap[int, float]
    def __init__(self, rank: _Optional[int] = ..., actors: _Optional[int] = ..., scheduled: _Optional[_Mapping[str, float]] = ..., opponents: _Optional[_Mapping[int, float]] = ...) -> None: ...

class Evaluate(_message.Message):
    __slots__ = ("number", "episodes", "most_steps", "explore", "test_seconds", "wrapper_statistics", "ends_training", "environment", "traced")
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    EPISODES_FIELD_NUMBER: _ClassVar[int]
    MOST_STEPS_FIELD_NUMBER: _ClassVar[int]
    EXPLORE_FIELD_NUMBER: _ClassVar[int]
    TEST_SECONDS_FIELD_NUMBER: _ClassVar[int]
    WRAPPER_STATISTICS_FIELD_NUMBER: _ClassVar[int]
    ENDS_TRAINING_FIELD_NUMBER: _ClassVar[int]
    ENVIRONMENT_FIELD_NUMBER: _ClassVar[int]
    TRACED_FIELD_NUMBER: _ClassVar[int]
    number: int
    episodes: int
    most_steps: int
    explore: bool
    test_seconds: float
    wrapper_statistics: str
    ends_training: bool
    environment: str
    traced: bool
    def __init__(self, number: _Optional[int] = ..., episodes: _Optional[int] = ..., most_steps: _Optional[int] = ..., explore: _Optional[bool] = ..., test_seconds: _Optional[float] = ..., wrapper_statistics: _Optional[str] = ..., ends_training: _Optional[bool] = ..., environment: _Optional[str] = ..., traced: _Optional[bool] = ...) -> None: ...

class Redirect(_message.Message):
    __slots__ = ("address",)
    ADDRESS_FIELD_NUMBER: _ClassVar[int]
    address: str
    def __init__(self, address: _Optional[str] = ...) -> None: ...

class Episodes(_message.Message):
    __slots__ = ("numbers", "begun", "ages", "lost")
    NUMBERS_FIELD_NUMBER: _ClassVar[int]
    BEGUN_FIELD_NUMBER: _ClassVar[int]
    AGES_FIELD_NUMBER: _ClassVar[int]
    LOST_FIELD_NUMBER: _ClassVar[int]
    numbers: bytes
    begun: int
    ages: _containers.RepeatedScalarFieldContainer[int]
    lost: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, numbers: _Optional[bytes] = ..., begun: _Optional[int] = ..., ages: _Optional[_Iterable[int]] = ..., lost: _Optional[_Iterable[int]] = ...) -> None: ...

class Experience(_message.Message):
    __slots__ = ("weights_version", "unrolls", "episodes", "last_credit", "wrapper_statistics", "dropped_rewards", "breaks_unrolls", "sources")
    WEIGHTS_VERSION_FIELD_NUMBER: _ClassVar[int]
    UNROLLS_FIELD_NUMBER: _ClassVar[int]
    EPISODES_FIELD_NUMBER: _ClassVar[int]
    LAST_CREDIT_FIELD_NUMBER: _ClassVar[int]
    WRAPPER_STATISTICS_FIELD_NUMBER: _ClassVar[int]
    DROPPED_REWARDS_FIELD_NUMBER: _ClassVar[int]
    BREAKS_UNROLLS_FIELD_NUMBER: _ClassVar[int]
    SOURCES_FIELD_NUMBER: _ClassVar[int]
    weights_version: int
    unrolls: _containers.RepeatedCompositeFieldContainer[Unroll]
    episodes: _containers.RepeatedCompositeFieldContainer[Episodes]
    last_credit: bool
    wrapper_statistics: str
    dropped_rewards: bool
    breaks_unrolls: bool
    sources: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, weights_version: _Optional[int] = ..., unrolls: _Optional[_Iterable[_Union[Unroll, _Mapping]]] = ..., episodes: _Optional[_Iterable[_Union[Episodes, _Mapping]]] = ..., last_credit: _Optional[bool] = ..., wrapper_statistics: _Optional[str] = ..., dropped_rewards: _Optional[bool] = ..., breaks_unrolls: _Optional[bool] = ..., sources: _Optional[_Iterable[int]] = ...) -> None: ...

class Unroll(_message.Message):
    __slots__ = ("packed", "observations")
    PACKED_FIELD_NUMBER: _ClassVar[int]
    OBSERVATIONS_FIELD_NUMBER: _ClassVar[int]
    packed: bytes
    observations: _containers.RepeatedCompositeFieldContainer[Array]
    def __init__(self, packed: _Optional[bytes] = ..., observations: _Optional[_Iterable[_Union[Array, _Mapping]]] = ...) -> None: ...

class Question(_message.Message):
    __slots__ = ("ticket", "policy", "inputs", "lanes", "evaluating", "opponent", "in_lockstep")
    TICKET_FIELD_NUMBER: _ClassVar[int]
    POLICY_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    LANES_FIELD_NUMBER: _ClassVar[int]
    EVALUATING_FIELD_NUMBER: _ClassVar[int]
    OPPONENT_FIELD_NUMBER: _ClassVar[int]
    IN_LOCKSTEP_FIELD_NUMBER: _ClassVar[int]
    ticket: int
    policy: str
    inputs: _containers.RepeatedCompositeFieldContainer[Arrays]
    lanes: _containers.RepeatedScalarFieldContainer[int]
    evaluating: bool
    opponent: int
    in_lockstep: bool
    def __init__(self, ticket: _Optional[int] = ..., policy: _Optional[str] = ..., inputs: _Optional[_Iterable[_Union[Arrays, _Mapping]]] = ..., lanes: _Optional[_Iterable[int]] = ..., evaluating: _Optional[bool] = ..., opponent: _Optional[int] = ..., in_lockstep: _Optional[bool] = ...) -> None: ...

class Answer(_message.Message):
    __slots__ = ("ticket", "action", "state", "extras")
    class ExtrasEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Array
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Array, _Mapping]] = ...) -> None: ...
    TICKET_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    EXTRAS_FIELD_NUMBER: _ClassVar[int]
    ticket: int
    action: _containers.RepeatedCompositeFieldContainer[Array]
    state: _containers.RepeatedCompositeFieldContainer[Array]
    extras: _containers.MessageMap[str, Array]
    def __init__(self, ticket: _Optional[int] = ..., action: _Optional[_Iterable[_Union[Array, _Mapping]]] = ..., state: _Optional[_Iterable[_Union[Array, _Mapping]]] = ..., extras: _Optional[_Mapping[str, Array]] = ...) -> None: ...

class Evaluation(_message.Message):
    __slots__ = ("episodes", "wrapper_statistics", "refusal", "traces")
    EPISODES_FIELD_NUMBER: _ClassVar[int]
    WRAPPER_STATISTICS_FIELD_NUMBER: _ClassVar[int]
    REFUSAL_FIELD_NUMBER: _ClassVar[int]
    TRACES_FIELD_NUMBER: _ClassVar[int]
    episodes: _containers.RepeatedCompositeFieldContainer[Episodes]
    wrapper_statistics: str
    refusal: str
    traces: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, episodes: _Optional[_Iterable[_Union[Episodes, _Mapping]]] = ..., wrapper_statistics: _Optional[str] = ..., refusal: _Optional[str] = ..., traces: _Optional[_Iterable[str]] = ...) -> None: ...

class Failure(_message.Message):
    __slots__ = ("message", "invalid_job", "recoverable", "name", "group")
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    INVALID_JOB_FIELD_NUMBER: _ClassVar[int]
    RECOVERABLE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    GROUP_FIELD_NUMBER: _ClassVar[int]
    message: str
    invalid_job: bool
    recoverable: bool
    name: str
    group: str
    def __init__(self, message: _Optional[str] = ..., invalid_job: _Optional[bool] = ..., recoverable: _Optional[bool] = ..., name: _Optional[str] = ..., group: _Optional[str] = ...) -> None: ...

class Key(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class Value(_message.Message):
    __slots__ = ("data",)
    DATA_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    def __init__(self, data: _Optional[bytes] = ...) -> None: ...
