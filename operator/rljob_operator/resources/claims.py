"""The claim that holds a job's results, which no GitOps tool may take for its own."""

from rljob_operator import names
from rljob_operator.kube.objects import Object, is_deleted
from rljob_operator.resources.metadata import metadata
from rljob_operator.resources.pods import Run

# A tool prunes what has its labels, is not in Git and has no owner.
_TRACKING_LABELS = (
    *("app.kubernetes.io/instance", "app.kubernetes.io/managed-by", "applyset.kubernetes.io/"),
    *("argocd.argoproj.io/", "kustomize.toolkit.fluxcd.io/", "helm.toolkit.fluxcd.io/"),
    "kapp.k14s.io/",
)
# Argo CD can be set to track by any label.
_PROTECTION = {
    names.SYNC_OPTIONS_ANNOTATION: "Prune=false,Delete=false",
    "argocd.argoproj.io/compare-options": "IgnoreExtraneous",
}


def claim(run: Run) -> Object:
    storage, own = run.job.spec.storage, metadata(run, names.claim(run.name))
    own["labels"] = {k: v for k, v in own["labels"].items() if not k.startswith(_TRACKING_LABELS)}
    own["annotations"] = dict(_PROTECTION)
    if storage.retain:
        del own["ownerReferences"]
    spec: Object = {
        "accessModes": ["ReadWriteMany" if run.job.spec.learner.replicas > 1 else "ReadWriteOnce"],
        "resources": {"requests": {"storage": storage.size or "1Gi"}},
    }
    if storage.storage_class_name:
        spec["storageClassName"] = storage.storage_class_name
    return {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": own, "spec": spec}


def protection(claim: Object) -> Object | None:
    """The patch for one that an earlier release made."""
    own = claim["metadata"]
    if names.SYNC_OPTIONS_ANNOTATION in own.get("annotations", {}) or is_deleted(claim):
        return None
    tracking = [key for key in own["labels"] if key.startswith(_TRACKING_LABELS)]
    return {"metadata": {"labels": dict.fromkeys(tracking), "annotations": dict(_PROTECTION)}}
