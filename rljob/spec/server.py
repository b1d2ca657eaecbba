"""The RLServer resource."""

from typing import Annotated, Any, Literal

from pydantic import Field

from rljob.spec.job import Image
from rljob.spec.sections.agents import PolicyName
from rljob.spec.sections.base import DNS_LABEL, ObjectName, Section, form
from rljob.spec.sections.metadata import Metadata
from rljob.spec.sections.resources import Resources
from rljob.spec.sections.rules import equals, has, matches, may_refer, require
from rljob.spec.status import Condition, Input

MODEL_NAME = "[A-Za-z0-9][-A-Za-z0-9_.]{0,252}"
MODEL_NAME_WORDS = "up to 253 letters, digits, '-', '_' and '.', starting with a letter or a digit"

_Location = Annotated[
    str, Field(max_length=1024), form("[!-~]([ -~]*[!-~])?", "a URI or a path, in ASCII")
]
_Namespace = Annotated[
    str, Field(max_length=63), form(f"[*]|{DNS_LABEL}", "a namespace's name, or *")
]
_Entry = Annotated[
    str,
    Field(max_length=256),
    form("[-A-Za-z0-9_./]*[:@][-A-Za-z0-9_./:@]+", "module:name, or an entry that a refusal shows"),
]
_IS_URI = matches("policy", "^[a-z][-a-z0-9+.:]*://")


class Auth(Section):
    """The bearer token that requests must carry."""

    enabled: bool = True
    """With `false`, the server answers whoever can reach it."""
    secret_name: ObjectName | None = None
    """A Secret of your own, whose key `token` has one token on each line.

    Without it, the operator makes the Secret `NAME-server` with a random token.
    """

    rules = (
        require(
            "secretName needs enabled to be true", equals("enabled", True) | ~has("secretName")
        ),
    )


class ServerSpec(Section):
    """Which policy to serve, and how. Every field may change at any time."""

    policy: _Location
    """`rljob://NAME` for the policy of an RLJob or of an RLSearch's winner, once it has succeeded.

    It may also be a run's or a policy's folder: an fsspec URI, a path on `claimName`, or an
    absolute path in the pod.
    """
    claim_name: ObjectName | None = None
    """The PersistentVolumeClaim whose root a relative `policy` starts from."""
    secret_name: ObjectName | None = None
    """A Secret whose keys become the server's environment, such as `AWS_ACCESS_KEY_ID`.

    With `rljob://NAME`, the server also has that job's `storage.secretName`.
    """
    replicas: int = Field(1, ge=0, le=1000)
    """How many pods answer. `kubectl scale` sets this."""
    model_name: Annotated[str, Field(max_length=253), form(MODEL_NAME, MODEL_NAME_WORDS)] = "policy"
    """The model's name in requests."""
    policy_name: PolicyName | None = None
    """Which policy, if the run has several."""
    wrapped: bool = False
    """Callers will normalise observations as the training's wrappers did."""
    trust: list[_Entry] | None = Field(None, min_length=1, max_length=64)
    """Entries as for `rljob trust`, which the status shows when a policy names code.

    The pods then get the code and packages that the run has kept. `rljob://NAME` needs none.
    """
    auth: Auth = Auth()
    allow_namespaces: list[_Namespace] | None = Field(None, max_length=64)
    """Namespaces whose pods may connect, besides the server's own. `*` admits every address."""
    session_affinity: Literal["ClientIP", "None"] | None = None
    """`ClientIP` sends all of a client's connections to one pod, which has its episodes' state.

    It is the default if the job's manifest gives the policy an LSTM or a connector with a state.
    """
    reload_seconds: int | None = Field(None, ge=0, le=1_000_000)
    """How often each pod looks for a newer policy in the folder. 0 is never.

    Unless set, it is 5, but 0 with `rljob://NAME`, which is updated when the job succeeds again.
    With any other number, the pods follow a job that goes on, before its policy is tested.
    """
    drain_seconds: int = Field(25, ge=5, le=3600)
    """The longest that a pod which is told to stop goes on answering while its clients move."""
    max_sequences: int | None = Field(None, ge=1, le=100_000_000)
    """The most episodes that hold a state in one pod. The default is 10,000, within 300 MiB."""
    sequence_seconds: int = Field(600, ge=1, le=1_000_000)
    """An idle episode is forgotten after this long."""
    max_request_mib: int = Field(16, ge=1, le=1024)
    """The largest request."""
    log: _Location | None = None
    """A URI, or an absolute path on a volume of `template`, at which each decision is logged."""
    image: Image | None = None
    """The default is the job's `spec.image`, or else the chart's."""
    resources: Resources | None = None
    """The container's requests and limits."""
    template: dict[str, Any] | None = None
    """A partial pod template, merged over the operator's. The main container is `server`."""

    rules = (
        may_refer("policy"),
        require(
            "policy must be rljob://NAME, a URI or an absolute path, or claimName must be set",
            _IS_URI | matches("policy", "^/") | has("claimName"),
        ),
        require(
            "with claimName, policy must be a path on the claim, with no .. in it",
            ~has("claimName") | ~(_IS_URI | matches("policy", "^/|(^|/)[.][.](/|$)")),
        ),
        require(
            "policy must hold no password: put it in the Secret that secretName names",
            ~matches("policy", "://[^/]*:[^/]*@"),
        ),
        require(
            "log must be a bucket's URI or an absolute path, and hold no password",
            ~has("log")
            | (
                matches("log", "^(/|[a-z][-a-z0-9+.:]*://)")
                & ~matches("log", "^rljob:|://[^/]*:[^/]*@")
            ),
        ),
    )


class Source(Section):
    """Where the newest pods take their policy from. It stays while the job goes on or is gone."""

    policy: str
    """The `spec.policy` that it stands for."""
    input: Input | None = None
    version: str | None = None
    """It changes each time that the job succeeds."""
    image: str | None = None
    """The job's `spec.image`."""
    template: dict[str, Any] | None = None
    """What the pods take over from the job's learner: its identity, variables and settings."""
    has_code: bool | None = None
    """The policy names code, and the job has `spec.code`, so the pods get what the run has kept."""
    has_state: bool | None = None
    """The job's manifest gives the policy a state."""
    one_node: bool | None = None
    """The claim serves one node at a time, so all the pods run on one."""


class ServerStatus(Section):
    """What the operator has seen of the server."""

    reason: str | None = None
    """`Serving`, or what keeps the pods from being as the spec says, in one word."""
    message: str | None = None
    """The cause in full."""
    observed_generation: int | None = None
    """The generation of the spec that this status describes."""
    conditions: list[Condition] | None = Field(
        None,
        json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]},
    )
    """`Ready` while any pod answers, and `Updated` when all are ready and as the spec says."""
    replicas: int = 0
    """Pods that exist, old and new."""
    ready_replicas: int = 0
    """Pods that answer."""
    updated_replicas: int = 0
    """Pods that answer, and are of the newest revision."""
    selector: str | None = None
    """The label selector of the pods."""
    url: str | None = None
    """The model's address in the cluster, over HTTP."""
    grpc_address: str | None = None
    """The server's address in the cluster, over gRPC."""
    token_secret: str | None = None
    """The Secret whose key `token` requests must carry."""
    source: Source | None = None


class RLServer(Section):
    """A server for one policy."""

    api_version: Literal["rljob.dev/v1alpha1"]
    kind: Literal["RLServer"]
    metadata: Metadata
    spec: ServerSpec
