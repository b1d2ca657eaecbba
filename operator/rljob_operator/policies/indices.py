"""Giving each actor's pod values of `index` that no other pod of its job has."""

from bisect import insort

from rljob._kube import names
from rljob._kube.objects import Object, is_deleted
from rljob.spec import tasks
from rljob.spec.job import Spec
from rljob_operator.observed import Observed
from rljob_operator.plan import Patch


def hand_out(spec: Spec, observed: Observed) -> list[Patch]:
    """The lowest that are free. A pod keeps its own until it is gone, or has ended for good.

    The cache may not show the last pass's patches yet. Those pods then come first again, since
    their versions are older than any newcomer's, and the conflict ends the pass.
    """
    if not any(each.may_take_index for each in tasks.environments(spec)):
        return []
    pods = [pod for pod in observed.pods("actor") if not _has_ended(pod)]
    taken = sorted((own.start, own.stop) for pod in pods if (own := _indices_of(pod)))
    waiting = [pod for pod in pods if not (_indices_of(pod) or is_deleted(pod))]
    patches, count, first, passed = [], spec.actors.indices_per_actor, 0, 0
    for pod in sorted(waiting, key=lambda pod: int(pod["metadata"]["resourceVersion"])):
        while passed < len(taken) and taken[passed][0] < first + count:
            first, passed = max(first, taken[passed][1]), passed + 1
        insort(taken, (first, first + count))
        changes = {
            "resourceVersion": pod["metadata"]["resourceVersion"],
            "annotations": {names.INDICES_ANNOTATION: f"{first}-{first + count - 1}"},
        }
        patches.append(Patch(pod, {"metadata": changes}))
    return patches


def _indices_of(pod: Object) -> range:
    annotations = pod["metadata"].get("annotations", {})
    return names.indices_in(annotations.get(names.INDICES_ANNOTATION, ""))


def _has_ended(pod: Object) -> bool:
    return pod.get("status", {}).get("phase") in ("Failed", "Succeeded")
