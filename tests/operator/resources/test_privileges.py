import pytest

from tests.operator.builders import started


def sidecar(**fields):
    return {"initContainers": [{"name": "side", "image": "a", **fields}]}


def volume(**source):
    return {"volumes": [{"name": "v", **source}]}


NOWHERE = {
    "hostPath": volume(hostPath={"path": "/var/lib/kubelet"}),
    "hostPID": {"hostPID": True},
    "privileged": sidecar(securityContext={"privileged": True}),
    "SYS_ADMIN": sidecar(securityContext={"capabilities": {"add": ["IPC_LOCK", "SYS_ADMIN"]}}),
    "serviceAccountToken": volume(projected={"sources": [{"serviceAccountToken": {"path": "t"}}]}),
}
NOT_BESIDE_THE_OPERATOR = {
    "serviceAccountName": {"serviceAccountName": "operator"},
    "serviceAccount ": {"serviceAccount": "operator"},
    "volumes.secret": volume(secret={"secretName": "token"}),
    "sources.secret": volume(projected={"sources": [{"secret": {"name": "token"}}]}),
    "secretRef": sidecar(envFrom=[{"secretRef": {"name": "token"}}]),
    "secretKeyRef": sidecar(env=[{"name": "A", "valueFrom": {"secretKeyRef": {"name": "token"}}}]),
}
HARMLESS = [
    {"serviceAccountName": "other", "hostPID": False, "imagePullSecrets": [{"name": "a"}]},
    {"nodeSelector": {"privileged": "yes", "secret": "no"}},
    sidecar(securityContext={"privileged": False, "capabilities": {"add": ["IPC_LOCK"]}}),
]


def job(namespace, role, spec):
    return started(namespace=namespace, **{role: {"template": {"spec": spec}}})


def assert_refused(life, text):
    assert life.state() == ("Failed", "InvalidJob")
    assert text in life.status["message"]
    assert not {"Job", "Deployment"} & set(life.applied)


@pytest.mark.parametrize("role", ["learner", "actors"])
class TestTemplates:
    @pytest.mark.parametrize("field", NOWHERE)
    def test_a_way_to_the_node_or_to_a_token_is_refused_by_name(self, role, field):
        assert_refused(job("team", role, NOWHERE[field]), field)

    @pytest.mark.parametrize("field", NOT_BESIDE_THE_OPERATOR)
    def test_the_operators_account_and_secrets_are_refused_in_its_namespace(self, role, field):
        assert_refused(job("system", role, NOT_BESIDE_THE_OPERATOR[field]), field)
        assert job("team", role, NOT_BESIDE_THE_OPERATOR[field]).state() == ("Pending", "Starting")

    @pytest.mark.parametrize("spec", HARMLESS)
    def test_what_only_looks_like_those_is_taken(self, role, spec):
        assert job("system", role, spec).state() == ("Pending", "Starting")


def test_the_storage_secret_is_no_way_round():
    assert_refused(started(namespace="system", storage={"secretName": "token"}), "secretName")


def test_a_live_edit_is_no_way_round():
    life = started().change(learner={"template": {"spec": NOWHERE["hostPID"]}}).settle()
    assert (life.status["reason"], life.applied) == ("InvalidJob", [])
