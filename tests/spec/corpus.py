"""Manifests with known verdicts, for the reader's tests and for the API server's."""

import json

HEAD = "apiVersion: rljob.dev/v1alpha1\nkind: RLJob\n"
CONFIG_MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: code}\ndata: {env.py: pass}\n"
REQUIRED = {
    "environment": "{id: CartPole-v1}",
    "algorithm": "{impala: {}}",
    "stop": "{envSteps: 1000}",
}


def manifest(metadata="{name: job}", **spec):
    """A job whose fields are given as YAML text. None leaves a field out."""
    fields = "".join(f"  {k}: {v}\n" for k, v in (REQUIRED | spec).items() if v is not None)
    return f"{HEAD}metadata: {metadata}\nspec:\n{fields}"


def with_kwargs(kwargs):
    return manifest(environment=f"{{id: CartPole-v1, kwargs: {kwargs}}}")


def learners(count, algorithm):
    pods = f"{{replicas: {count}}}"
    return manifest(algorithm=algorithm, learner=pods, actors=pods)


def offline(algorithm="{bc: {}}", **spec):
    return manifest(**{"algorithm": algorithm, "dataset": "{uri: logs}"} | spec)


def impala(settings):
    return manifest(algorithm=f"{{impala: {settings}}}")


def schedule(points):
    return manifest(schedules=f"[{{target: environment.level, points: {points}}}]")


def limits(quantities):
    return manifest(actors=f"{{resources: {{limits: {quantities}}}}}")


def groups(listed, actors="", **spec):
    return manifest(actors=f"{{groups: [{listed}], {actors}}}", **spec)


def labels(entries):
    return manifest(f"{{name: job, labels: {entries}}}")


def as_list(*documents):
    items = "".join("- " + text.rstrip().replace("\n", "\n  ") + "\n" for text in documents)
    return f"apiVersion: v1\nkind: List\nmetadata: {{resourceVersion: ''}}\nitems:\n{items}"


def as_json(kwargs):
    spec = {
        "environment": {"id": "CartPole-v1", "kwargs": kwargs},
        "algorithm": {"appo": {"learningRate": 1e-5}},
        "stop": {"envSteps": 1e6},
    }
    head = {"apiVersion": "rljob.dev/v1alpha1", "kind": "RLJob", "metadata": {"name": "job"}}
    return json.dumps(head | {"spec": spec}, indent="\t")


def write(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


# Unquoted text, and what kubectl makes of it.
SCALARS = {
    **dict.fromkeys(["y", "Y", "yes", "On", "TRUE"], True),
    **dict.fromkeys(["n", "No", "off", "OFF", "false"], False),
    **dict.fromkeys(["~", "null", "NULL"], None),
    **dict.fromkeys(["1e3", "1E+3", "1_000", "1000.0", "+1000", "0x3e8", "01750", "0o1750"], 1000),
    **dict.fromkeys(["1e-3", ".001", "1.e-3", "0.00_1", "+.1e-2"], 0.001),
    "0b11": 3,
    "0b-11": -3,
    "-010": -8,
    "089": 89,
    "-0.0": 0,
    "9223372036854775807": 2**63 - 1,
    "1000000000000000000001": 1e21,
    "1e30": 1e30,
    **{
        text: text
        for text in (
            *("yEs", "None", "nan", "inf", "_1", "1e", "1e999", "0x", "1.2.3", "=", "<<", "١٢"),
            *("2024-01-31", "2024-01-31T12:00:00Z", "12:30", "1:30:00.5", "._5", ".5_"),
        )
    },
}

EVERY_FIELD = manifest(
    "{name: full, labels: {team.example.com/owner: rl, empty: ''}, annotations: {Note: any text}}",
    environment="{factory: 'my.envs:make', kwargs: {size: [3, 4]}, infoMetrics: [score], "
    "wrappers: [{name: 'my:Wrapper', kwargs: {n: 1}}, {name: 'my:Other'}], vectorization: plain}",
    algorithm="{custom: {name: 'my:Algorithm', parameters: {a: {b: 1}}}}",
    model="{torso: 'my:Torso', hiddenSizes: [], kwargs: {width: 2}, core: {type: lstm}}",
    connectors="{agent: [{name: NormalizeObservations, parameters: {clip: 5}}], action: []}",
    policies="[{name: hunter, agents: ['adversary_*'], model: {torso: mlp}, connectors: {}}, "
    "{name: prey, agents: ['*'], initFrom: runs/prey/policy, frozen: true}]",
    actors="{replicas: 0, envsPerActor: 8, template: {metadata: {labels: {a: b}}}, resources: "
    "{requests: {cpu: 500m, memory: 1.5Gi}, limits: {cpu: 2, hugepages-2Mi: 1e9}}}",
    learner="{device: cuda, resources: {limits: {nvidia.com/gpu: 1}, claims: [{name: gpu}]}}",
    evaluation="{}",
    stop="{seconds: 0.5, meanReturn: -250, policy: hunter}",
    storage="{size: 10Gi, storageClassName: fast.ssd, retain: no}",
    seed=2**53,
    image="example.com:5000/team/trainer:v1",
    code="{configMap: code}",
)

EXPORTED = manifest(
    "{name: job, creationTimestamp: '2024-01-31T12:00:00Z', generation: 2, "
    "uid: 6f1c8e0a-3f65-4d0c-9a58-0d3c2f6f8a11, finalizers: [example.com/hold]}"
) + ("status: {phase: Running, actors: {replicas: 1, desired: 1, selector: a=b}}\n")

GOOD = {
    "no-simulator": offline(environment=None, stop="{updates: 9}"),
    "evaluated-offline": offline("{iql: {}}", stop="{updates: 9, meanReturn: 1}"),
    "filled-replay": offline(
        "{sac: {}}", dataset="{uri: a, columns: {action: b, observation: [c]}}"
    ),
    "minimal": manifest(),
    "groups": groups(
        "{name: spot, replicas: 40, template: {}, environment: {kwargs: {level: 2}}}, "
        "{name: on-demand, replicas: 0, resources: {limits: {cpu: 1}}}"
    ),
    "groups-with-no-other-actors": groups("{name: a, replicas: 2}", "replicas: 0"),
    "groups-that-follow": groups("{name: a}, {name: b}", "autoscale: {maxReplicas: 9}"),
    "groups-for-learners": groups("{name: a}, {name: b, replicas: 1}", learner="{replicas: 2}"),
    "most-groups": groups(", ".join(f"{{name: {'g' * 38}{i}}}" for i in range(64))),
    "stage": manifest(stop="{envSteps: 9, totalEnvSteps: 9}"),
    "ppo": manifest(algorithm="{ppo: {unrollLength: 100, batchSize: 64, targetKl: 0.02}}"),
    "appo": manifest(algorithm="{appo: {}}"),
    "schedules": manifest(
        schedules="[{target: algorithm.entropyWeight, points: [[0, 0.01], [1e6, 0]]}, "
        "{target: environment.level, shape: step, points: [[0, 1], [5.5, 2], [5.5, 3]]}]"
    ),
    "callbacks": manifest(callbacks="[{name: 'mine:Mine', kwargs: {a: [1]}}]"),
    "tracking": manifest(tracking="{mlflow: {uri: '', experiment: ''}, wandb: {project: ''}}"),
    "tracking-uri": manifest(tracking="{mlflow: {uri: 'https://[::1]:5000/a@b'}, secretName: k}"),
    "evaluation-of-its-own": manifest(
        evaluation="{environment: {kwargs: {a: 1}, infoMetrics: [sum(a)]}, metric: sum(a)}"
    ),
    "evaluation-by-a-metric": manifest(
        environment="{id: A-v0, infoMetrics: [a]}", evaluation="{metric: a, minimize: true}"
    ),
    "self-play-central": manifest(selfPlay="{}", actors="{inference: central}"),
    "self-play": manifest(selfPlay="{}", stop="{envSteps: 9, rating: 400, winRates: {random: 1}}"),
    "self-play-opponents": manifest(
        selfPlay="{opponents: [{name: a, share: 1}, {name: b, function: m:f}, {name: c, run: r}]}",
        stop="{envSteps: 9, winRates: {b: 0.5}}",
        evaluation="{metric: loss_rate/c, minimize: true}",
    ),
    "dqn": manifest(algorithm="{dqn: {double: false, optimizer: centeredRmsprop}}"),
    "apex": manifest(algorithm="{apex: {replayRatio: 0, capacity: 2e6}}"),
    "r2d2": manifest(algorithm="{r2d2: {burnIn: 0}}"),
    "sac": manifest(algorithm="{sac: {updatesPerStep: 0.5, targetEntropy: -2}}"),
    "ddppo": manifest(algorithm="{ddppo: {worldModel: {termination: 'tasks:fell'}}}"),
    "xqc": manifest(algorithm="{xqc: {hindsight: {}, noiseCorrelation: 0.9}}"),
    "subclass": manifest(algorithm="{ppo: {subclass: 'a:B', parameters: {c: [1]}}}"),
    "every-field": EVERY_FIELD,
    "lifecycle": manifest(
        suspend="true", backoffLimit=0, activeDeadlineSeconds=60, ttlSecondsAfterFinished=0
    ),
    "bucket": manifest(
        storage="{uri: 's3://bucket/$(HOME)', secretName: keys}",
        checkpoint="{intervalSeconds: 0.5, keep: 1, resumeFrom: 's3://bucket/earlier'}",
    ),
    "learners": manifest(learner="{replicas: 2}", actors="{replicas: 2, stepTimeoutSeconds: 1}"),
    "three-learners": learners(3, "{appo: {batchSize: 96}}"),
    "learners-and-no-actors": manifest(learner="{replicas: 2}", actors="{replicas: 0}"),
    "learners-autoscaled": manifest(
        learner="{replicas: 2}", actors="{autoscale: {minReplicas: 2, maxReplicas: 2}}"
    ),
    "exponents": manifest(algorithm="{impala: {learningRate: 1e-3}}", stop="{envSteps: 1e6}"),
    "whole-number-for-a-float": impala("{discount: 1}"),
    "scalars": with_kwargs(f"{{all: [{', '.join(SCALARS)}]}}"),
    "quoted-and-tagged": with_kwargs("{a: '1e-3', b: \"no\", c: !!str 1}"),
    "keys-that-are-not-text": with_kwargs("{1: a, 0x10: b, n: d, on: e}"),
    "nulls": manifest(
        algorithm="{impala: {discount: null}, appo: null}",
        model="",
        seed="~",
        actors="{replicas: null, resources: {limits: {cpu: null}}}",
    ),
    "nulls-in-kwargs": with_kwargs(
        "{a: null, b: {c: null}, d: [null, {e: null}, [{f: null, g: {h: 1}}]]}"
    ),
    "unknown-null-field": manifest(sede="null"),
    "null-label": labels("{a: null}"),
    "anchors": manifest(
        actors="{resources: &small {limits: {cpu: 1}}}", learner="{resources: *small}"
    ),
    "merge-keys": with_kwargs(
        "{a: &a {p: 1, q: 1}, b: &b {p: 2, r: 2}, after: {<<: *a, p: 3}, before: {r: 3, <<: *a}, "
        "both: {<<: [*a, *b]}, quoted: {'<<': 1}}"
    ),
    "crlf": manifest(model="\n    kwargs:\n      text: |\n        a\n        b").replace(
        "\n", "\r\n"
    ),
    "utf-8-bom": with_kwargs("{name: é😀}").encode("utf-8-sig"),
    "utf-16": with_kwargs("{name: é😀}").replace("\n", "\r\n").encode("utf-16"),
    "utf-16-big-endian": ("\ufeff" + manifest()).encode("utf-16-be"),
    "no-final-newline": manifest(model="\n    kwargs:\n      text: |\n        a").rstrip(),
    "joined-files-with-boms": f"\ufeff{manifest()}---\n\ufeff{manifest('{name: other}')}",
    "json": as_json({"emoji": "😀", "half": "\ud83d", "whole": 2.0, "word": "no"}),
    "json-with-bom": as_json({}).encode("utf-8-sig"),
    "references": manifest(
        checkpoint="{initFrom: 'rljob://a-1'}",
        policies="[{name: a, agents: [b], initFrom: 'rljob://b/policy/'}]",
    ),
    "files-of-another-job": offline(dataset="{uri: 'rljob://a/logs/*.csv'}"),
    "two-jobs": f"{manifest()}---\n{manifest('{name: other}', seed=1)}",
    "empty-documents": f"---\n# a comment\n--- # another\n{manifest()}...\n---\n",
    "config-map-beside": f"{CONFIG_MAP}---\n{manifest(code='{configMap: code}')}",
    "code-at-a-uri": manifest(code=f"{{uri: 'https://example.com/a.zip', sha256: {'a' * 64}}}"),
    "code-in-an-archive": manifest(code="{configMap: code, archive: code.tar.gz}"),
    "requirements-alone": manifest(
        code="{requirements: [simpy==4.1.1, 'rljob[mujoco]', 'a >=1, <2 ; os_name == \"posix\"', "
        "'b @ https://example.com/b-1-py3-none-any.whl']}"
    ),
    "list": as_list(CONFIG_MAP, manifest()),
    "exported": EXPORTED,
    "longest-name": manifest(f"{{name: {'a' * 40}}}"),
    "longest-label": labels(f"{{{'a' * 63}: {'b' * 63}}}"),
}

# A manifest, and what the line that refuses it must say.
BAD = {
    "empty": ("", "the file is empty"),
    "empty-code": (manifest(code="{}"), "set configMap, uri or requirements"),
    "code-twice": (manifest(code="{configMap: a, uri: 's3://b/a.zip'}"), "at most one of"),
    "code-at-a-path": (manifest(code="{uri: a.zip}"), "spec.code.uri"),
    "archive-of-nothing": (manifest(code="{uri: 's3://b/a', archive: a}"), "needs a configMap"),
    "archive-in-a-folder": (manifest(code="{configMap: a, archive: ../a}"), "spec.code.archive"),
    "checksum-of-nothing": (manifest(code=f"{{configMap: a, sha256: {'a' * 64}}}"), "needs a uri"),
    "short-checksum": (manifest(code="{uri: 's3://b/a', sha256: abc}"), "64 hexadecimal digits"),
    "upload-of-a-path": (manifest(code="{upload: a.zip}"), "spec.code.upload"),
    "no-requirements": (manifest(code="{requirements: []}"), "spec.code.requirements"),
    "requirements-as-a-file": (manifest(code="{requirements: a.txt}"), "spec.code.requirements"),
    "requirement-as-an-option": (manifest(code="{requirements: [-r a.txt]}"), "no option of pip's"),
    "two-in-one-requirement": (manifest(code="{requirements: [simpy scipy]}"), "one package"),
    "requirement-with-one-sign": (manifest(code="{requirements: [simpy=4]}"), "simpy==4.1.1"),
    "requirement-with-a-password": (
        manifest(code="{requirements: ['a @ https://me:pw@example.com/a.whl']}"),
        "no password",
    ),
    "too-many-requirements": (manifest(code=f"{{requirements: {['a'] * 101}}}"), "limit is 100"),
    "no-groups": (groups(""), "spec.actors.groups"),
    "too-many-groups": (groups(", ".join(f"{{name: g{i}}}" for i in range(65))), "the limit is 64"),
    "group-without-a-name": (groups("{replicas: 1}"), "groups[0].name"),
    "group-in-capitals": (groups("{name: Spot}"), "lower-case letters, digits and '-'"),
    "groups-of-one-name": (groups("{name: a}, {name: a}"), "needs a name of its own"),
    "group-below-zero": (groups("{name: a, replicas: -1}"), "groups[0].replicas"),
    "group-with-its-own-metrics": (
        groups("{name: a, environment: {infoMetrics: [b]}}"),
        "list them in spec.environment",
    ),
    "groups-that-ignore-replicas": (
        groups("{name: a, replicas: 9}", "replicas: 2"),
        "every group sets its own",
    ),
    "groups-that-ignore-autoscale": (
        groups("{name: a, replicas: 9}", "autoscale: {maxReplicas: 9}"),
        "every group sets its own",
    ),
    "groups-too-small-for-learners": (
        groups("{name: a}, {name: b, replicas: 0}", learner="{replicas: 2}"),
        "as 1 is below 2",
    ),
    "groups-with-no-environment": (
        offline(environment=None, actors="{groups: [{name: a}]}"),
        "actors.groups need an environment",
    ),
    "only-comments": ("# nothing\n---\n", "the file is empty"),
    "text": ("hello\n", "not a manifest"),
    "sequence": ("- a\n", "not a manifest"),
    "unclosed-brace": (manifest(stop="{envSteps: 1", seed=1), "not valid YAML"),
    "tab": (manifest() + "\tseed: 1\n", "line 8, column 1: not valid YAML"),
    "no-break-space": (manifest().replace(" ", "\xa0", 1), "there is a no-break space"),
    "markdown-fence": (f"```yaml\n{manifest()}```\n", "leave out Markdown's ```"),
    "unknown-alias": (manifest(seed="*seed"), "undefined alias 'seed'"),
    "alias-in-its-anchor": (with_kwargs("&a {b: *a}"), "recursive"),
    "alias-across-documents": (
        f"{manifest(seed='&s 1')}---\n{manifest('{name: b}', seed='*s')}",
        "undefined alias 's'",
    ),
    "merge-of-a-number": (with_kwargs("{<<: 1}"), "<< takes a mapping"),
    "null-key": (with_kwargs("{~: 1}"), "a key must be text"),
    "wrong-tag": (manifest(seed="!!int one"), "the only tag is !!str"),
    "infinity": (manifest(stop="{seconds: .inf}"), "spec.stop.seconds: a number must be finite"),
    "nan-in-kwargs": (with_kwargs("{a: .nan}"), "kwargs.a: a number must be finite"),
    "question-mark-in-brackets": (
        manifest(policies="[{name: a, agents: [agent_?]}]"),
        "line 8: inside brackets, kubectl needs quotes",
    ),
    "control-character": (manifest(seed="\x00"), "line 8: special characters"),
    "comment-in-json": (f"// A job\n{as_json({})}", "a comment starts with #"),
    "variable-in-brackets": (with_kwargs("{a: ${env:A}}"), "${env:NAME} needs quotes"),
    "no-kind": (manifest().replace("kind", "Kind"), "kind: required"),
    "no-api-version": (manifest().partition("\n")[2], "apiVersion: required"),
    "wrong-kind": (manifest().replace("RLJob", "RlJob"), 'kind: must be RLJob, not "RlJob"'),
    "wrong-version": (manifest().replace("v1alpha1", "v1"), "apiVersion: must be"),
    "no-spec": (f"{HEAD}metadata: {{name: job}}\n", "spec: required"),
    "field-outside-spec": (manifest() + "seed: 1\n", "seed: unknown field"),
    "no-name": (manifest("{generateName: job-}"), "metadata.name: required"),
    "long-name": (manifest(f"{{name: {'a' * 41}}}"), "41 characters, and the limit is 40"),
    "name-with-capital": (manifest("{name: CartPole}"), "metadata.name: must be lower-case"),
    "name-with-dot": (manifest("{name: a.b}"), "metadata.name: must be lower-case"),
    "name-from-digit": (manifest("{name: 1a}"), "starting with a letter"),
    "bad-namespace": (manifest("{name: job, namespace: My_Team}"), "metadata.namespace: must be"),
    "misspelled-metadata": (manifest("{name: job, lables: {a: b}}"), "did you mean labels?"),
    "number-as-label": (labels("{run: 1}"), "labels.run: must be text, not 1; put it in quotes"),
    "space-in-label": (labels("{run: a b}"), "the value 'a b' of run must be"),
    "long-label": (labels(f"{{run: {'b' * 64}}}"), "at most 63"),
    "bad-label-key": (labels("{a/b/c: d}"), "the key 'a/b/c' must be"),
    "bad-annotation-key": (manifest("{name: job, annotations: {a b: c}}"), "the key 'a b'"),
    "misspelled-field": (
        impala("{learningRat: 0.1}"),
        "spec.algorithm.impala.learningRat: unknown field; did you mean learningRate?",
    ),
    "misspelled-required-field": (manifest(stop=None, stpo="{seconds: 1}"), "did you mean stop?"),
    "snake-case": (manifest(stop="{env_steps: 1}"), "did you mean envSteps?"),
    "unknown-algorithm": (manifest(algorithm="{muzero: {}}"), "the fields are ppo, impala"),
    "two-algorithms": (manifest(algorithm="{impala: {}, appo: {}}"), "not impala and appo"),
    "more-elites-than-members": (
        manifest(algorithm="{ddppo: {worldModel: {members: 2}}}"),
        "elites must not be above members, as 3 is above 2",
    ),
    "unknown-termination": (
        manifest(algorithm="{ddppo: {worldModel: {termination: Hopper}}}"),
        "did you mean hopper?",
    ),
    "start-above-capacity": (
        manifest(algorithm="{apex: {capacity: 1000, learningStarts: 1001}}"),
        "learningStarts must not be above capacity, as 1001 is above 1000",
    ),
    "long-burn-in": (manifest(algorithm="{r2d2: {burnIn: 17}}"), "burnIn must not be above"),
    "gaps-between-sequences": (manifest(algorithm="{r2d2: {unrollLength: 17}}"), "go untrained"),
    "part-of-a-sequence": (manifest(algorithm="{r2d2: {batchSize: 40}}"), "multiple of sequence"),
    "null-algorithm": (manifest(algorithm="{impala: }"), "one with {} is set"),
    "algorithm-as-text": (manifest(algorithm="impala"), "did you mean {impala: ...}?"),
    "no-environment": (manifest(environment=None), "environment is required"),
    "no-dataset": (offline(dataset=None), "bc and iql need a dataset"),
    "dataset-without-replay": (offline("{ppo: {}}"), "have no replay"),
    "dataset-on-two-learners": (offline(learner="{replicas: 2}"), "on one learner"),
    "offline-central": (offline(actors="{inference: central}"), "only evaluate"),
    "evaluation-of-nothing": (offline(environment=None, evaluation="{}"), "need an environment"),
    "rate-of-nobody": (
        manifest(selfPlay="{}", evaluation="{metric: win_rate/randm}"),
        "must name an opponent",
    ),
    "stage-beyond-its-run": (manifest(stop="{envSteps: 9, totalEnvSteps: 8}"), "not be below it"),
    "stage-in-seconds": (manifest(stop="{seconds: 9, totalEnvSteps: 8}"), "needs envSteps"),
    "no-stop": (manifest(stop=None), "spec.stop: required"),
    "no-budget": (manifest(stop="{meanReturn: 475}"), "spec.stop: set a budget"),
    "id-and-factory": (manifest(environment="{id: A-v0, factory: 'a:b'}"), "exactly one of id"),
    "empty-id": (manifest(environment="{id: ''}"), "spec.environment.id: must not be empty"),
    "factory-with-no-module": (manifest(environment="{factory: make}"), "module:name"),
    "kwargs-as-list": (with_kwargs("[1]"), "kwargs: must be a mapping, not [1]"),
    "above-range": (impala("{discount: 1.5}"), "discount: must be at most 1, not 1.5"),
    "on-open-bound": (impala("{learningRate: 0}"), "learningRate: must be more than 0, not 0"),
    "below-range": (manifest(actors="{replicas: -1}"), "replicas: must be at least 0, not -1"),
    "huge-count": (manifest(stop="{envSteps: 1e30}"), "1e+30, which is too large"),
    "fraction-for-count": (manifest(seed=1.5), "spec.seed: must be a whole number, not 1.5"),
    "bool-for-count": (manifest(seed="yes"), "spec.seed: must be a whole number, not true"),
    "quoted-number": (impala("{learningRate: '1e-3'}"), 'must be a number, not "1e-3"'),
    "sexagesimal": (manifest(stop="{seconds: 1:30}"), 'must be a number, not "1:30"'),
    "number-for-bool": (manifest(storage="{retain: 0}"), "must be true or false, not 0"),
    "uneven-batch": (impala("{unrollLength: 7, batchSize: 100}"), "a multiple of unrollLength"),
    "misspelled-choice": (manifest(model="{core: {type: lsmt}}"), "did you mean lstm?"),
    "misspelled-torso": (manifest(model="{torso: natur}"), "did you mean nature?"),
    "null-in-list": (manifest(model="{hiddenSizes: [8, null]}"), "hiddenSizes[1]: must be a whole"),
    "long-list": (manifest(model=f"{{hiddenSizes: {[8] * 33}}}"), "33 entries"),
    "no-policies": (manifest(policies="[]"), "spec.policies: must not be empty"),
    "same-policy-name": (
        manifest(policies="[{name: a, agents: [b]}, {name: a, agents: [c]}]"),
        "a name of its own",
    ),
    "all-frozen": (manifest(policies="[{name: a, agents: [b], frozen: true}]"), "not be frozen"),
    "init-from-with-model": (
        manifest(policies="[{name: a, agents: [b], initFrom: c, model: {}}]"),
        "spec.policies[0]: initFrom brings its own model",
    ),
    "stop-on-no-policy": (manifest(stop="{seconds: 1, policy: a}"), "must name one of policies"),
    "claim-and-size": (manifest(storage="{claimName: a, size: 1Gi}"), "set neither size"),
    "uri-and-claim": (manifest(storage="{uri: 's3://a', claimName: a}"), "uri needs no claim"),
    "uri-not-retained": (manifest(storage="{uri: 's3://a', retain: no}"), "uri needs no claim"),
    "path-as-uri": (manifest(storage="{uri: /runs}"), "spec.storage.uri: must be a URI"),
    **{
        f"bad-reference-{index}": (manifest(**spec), "write another job as rljob://NAME")
        for index, spec in enumerate(
            [
                {"checkpoint": "{initFrom: 'rljob://Clone'}"},
                {"checkpoint": "{resumeFrom: 'RLJob://clone'}"},
                {"policies": "[{name: a, agents: [b], initFrom: 'rljob://a/../b'}]"},
                {"selfPlay": f"{{opponents: [{{name: a, run: 'rljob://{'a' * 41}'}}]}}"},
                {"algorithm": "{bc: {}}", "dataset": "{uri: 'rljob://clone'}"},
            ]
        )
    },
    "constraints-of-sac": (
        manifest(algorithm="{sac: {}}", constraints="[{metric: a, max: 1}]"),
        "constraints need ppo or appo",
    ),
    "constraint-without-a-limit": (
        manifest(algorithm="{ppo: {}}", constraints="[{metric: a}]"),
        "set exactly one of max, min",
    ),
    "init-and-resume": (manifest(checkpoint="{initFrom: a, resumeFrom: b}"), "at most one of"),
    "no-checkpoint-kept": (manifest(checkpoint="{keep: 0}"), "keep: must be at least 1"),
    "autoscale-with-no-top": (manifest(actors="{autoscale: {}}"), "maxReplicas: required"),
    "autoscale-upside-down": (
        manifest(actors="{autoscale: {minReplicas: 3, maxReplicas: 2}}"),
        "minReplicas must not be above maxReplicas",
    ),
    "learners-of-a-custom-algorithm": (
        manifest(
            algorithm="{custom: {name: 'a:B'}}", learner="{replicas: 2}", actors="{replicas: 2}"
        ),
        "cannot average its gradients",
    ),
    "autoscaled-rounds": (
        manifest(algorithm="{ppo: {}}", actors="{autoscale: {maxReplicas: 2}}"),
        "ppo cannot use actors.autoscale",
    ),
    "another-librarys-name": (manifest(algorithm="{ppo: {gamma: 0.9}}"), "did you mean discount?"),
    "learners-with-half-a-minibatch": (learners(3, "{ppo: {}}"), "256 is not one of 3"),
    "learners-of-ddppo": (learners(2, "{ddppo: {}}"), "ddppo needs learner.replicas to be 1"),
    "learners-with-half-an-unroll": (learners(3, "{impala: {}}"), "512 is not one of 96"),
    "learners-with-half-a-sequence": (
        learners(2, "{r2d2: {batchSize: 48}}"),
        "48 is not one of 32",
    ),
    "learners-with-half-a-step": (learners(3, "{sac: {}}"), "256 is not one of 3"),
    "more-learners-than-actors": (manifest(learner="{replicas: 2}"), "as 1 is below 2"),
    "more-learners-than-min-replicas": (
        manifest(learner="{replicas: 2}", actors="{replicas: 2, autoscale: {maxReplicas: 4}}"),
        "as 1 is below 2",
    ),
    "schedule-of-a-fixed-setting": (
        manifest(schedules="[{target: algorithm.entropyWieght, points: [[0, 1]]}]"),
        "not algorithm.entropyWieght; did you mean algorithm.entropyWeight?",
    ),
    "schedule-of-a-set-path": (
        manifest(schedules="[{target: algorithm.impala.discount, points: [[0, 1]]}]"),
        "schedules[0].target: must be algorithm.SETTING",
    ),
    "schedule-out-of-order": (schedule("[[5, 1], [4, 2]]"), "in rising order"),
    "schedule-before-the-start": (schedule("[[-1, 1]]"), "from 0 on"),
    "schedule-with-half-a-point": (schedule("[[5]]"), "points[0]: needs 2 entries, not [5]"),
    "schedules-of-one-target": (
        manifest(schedules=f"[{', '.join(['{target: environment.a, points: [[0, 1]]}'] * 2)}]"),
        "a target of its own",
    ),
    "callback-without-a-module": (manifest(callbacks="[{name: Mine}]"), "module:name"),
    "tracking-nothing": (manifest(tracking="{secretName: keys}"), "set mlflow, wandb or both"),
    "tracking-with-a-password": (
        manifest(tracking="{mlflow: {uri: 'https://me:secret@mlflow'}}"),
        "tracking.mlflow.uri: must be a URI",
    ),
    "tracking-without-a-scheme": (manifest(tracking="{mlflow: {uri: 'mlflow:5000'}}"), "a URI"),
    "tracking-a-path": (manifest(tracking="{wandb: {project: team/x}}"), "wandb.project: must be"),
    "metric-not-reported": (manifest(evaluation="{metric: cost}"), "one of infoMetrics"),
    "opponent-twice": (manifest(selfPlay="{opponents: [{name: a}, {name: a}]}"), "of its own"),
    "opponent-of-two-kinds": (
        manifest(selfPlay="{opponents: [{name: a, function: 'm:f', run: r}]}"),
        "at most one of function and run",
    ),
    "shares-above-one": (
        manifest(selfPlay="{opponents: [{name: a, share: 1}, {name: b, share: 0.1}]}"),
        "more than 1",
    ),
    "self-play-with-policies": (
        manifest(selfPlay="{}", policies="[{name: a, agents: [a]}]"),
        "cannot have policies",
    ),
    "rating-without-pool": (manifest(stop="{envSteps: 9, rating: 1}"), "needs selfPlay"),
    "unknown-opponent": (
        manifest(selfPlay="{}", stop="{envSteps: 9, winRates: {rule: 1}}"),
        "must name opponents",
    ),
    "minimize-nothing": (manifest(evaluation="{minimize: true}"), "minimize needs a metric"),
    "bad-size": (manifest(storage="{size: 10GB}"), "spec.storage.size: must be a size"),
    "image-with-newline": (manifest(image='"a\\n"'), "spec.image: must be an image's name"),
    "misspelled-limits": (manifest(actors="{resources: {limit: {}}}"), "did you mean limits?"),
    "misspelled-resource": (limits("{memroy: 1Gi}"), "not memroy; did you mean memory?"),
    "bad-quantity": (limits("{memory: 1GB}"), "limits.memory: '1GB' is not a quantity"),
    "negative-quantity": (limits("{cpu: -1}"), "limits.cpu: '-1' is not a quantity"),
    "bare-fraction-of-cpu": (limits("{cpu: 0.5}"), 'in quotes: "0.5"'),
    "bad-second-job": (
        f"{manifest()}---\n{manifest('{name: other}', seed=-1)}",
        "other: spec.seed: must be at least 0",
    ),
    "bad-job-in-list": (as_list(manifest(seed=-1)), "spec.seed: must be at least 0"),
    "fragment-beside-a-job": (f"{manifest()}---\nseed: 1\n", "document 2: apiVersion: required"),
    "too-large-to-apply": (with_kwargs(f"{{a: {'x' * 2**18}}}"), "the limit is 262,144"),
    "alias-explosion": (
        with_kwargs(
            "{a0: &a0 [x], "
            + ", ".join(f"a{i + 1}: &a{i + 1} [{', '.join([f'*a{i}'] * 9)}]" for i in range(12))
            + "}"
        ),
        "with aliases expanded",
    ),
    "very-deep": (with_kwargs("[" * 20_000 + "]" * 20_000), "nest"),
}

# kubectl takes these, mostly with a meaning that their author would not expect.
ONLY_KUBECTL_ACCEPTS = {
    "duplicate-key": (manifest(seed=1) + "  seed: 2\n", "line 9: seed is given twice"),
    "duplicate-key-in-json": (as_json({"a": 1, "b": 2}).replace('"b"', '"a"'), "a is given twice"),
    "one-key-in-two-spellings": (with_kwargs("{16: a, 0x10: b}"), "16 is given twice"),
    "key-above-a-merge": (with_kwargs("{a: 2, <<: {a: 1}}"), "a is given twice"),
    "joined-without-a-separator": (manifest() * 2, "put a line with --- between two manifests"),
    "millibytes": (limits("{memory: 512m}"), "limits.memory is 512m, and m means thousandths"),
    "windows-1252": (
        with_kwargs("{name: café}").encode("cp1252"),
        "line 5: invalid continuation byte; save it as text in UTF-8",
    ),
    "nan-in-json": (as_json({"a": float("nan")}), "kwargs.a: a number must be finite"),
    "fraction-as-key": (with_kwargs("{0.5: a}"), "put it in quotes"),
    "tag": (with_kwargs("{a: !important 1}"), "quote a value that starts with !"),
    "json-stream": (as_json({}) * 2, "not valid YAML"),
}
