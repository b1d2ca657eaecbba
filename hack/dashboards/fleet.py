"""The dashboard of all jobs, and of the operator."""

from grafana_foundation_sdk.builders.dashboard import Dashboard
from grafana_foundation_sdk.models.dashboard import DynamicConfigValue

from hack.dashboards import panels
from hack.dashboards.panels import Panel, graph, number
from hack.dashboards.queries import RATE, Jobs

_JOBS = Jobs("=~")
_NAME = "{{namespace}}/{{rljob}}"
_SPEED = _JOBS.rate("rljob_env_steps_total")
_PHASES = {
    "Pending": "yellow",
    "Running": "green",
    "Suspended": "#808080",
    "Succeeded": "blue",
    "Failed": "red",
}


def dashboard() -> Dashboard:
    page = panels.page("rljob-fleet", "RLJob / Fleet", "Every job, and the operator.", True)
    sections = {
        "": [_summary()],
        "Jobs": [[_jobs()], _comparison(), _states()],
        "The operator, over all namespaces": [_operator()],
    }
    return panels.lay_out(page, sections)


def _summary() -> list[Panel]:
    def in_phase(phase: str) -> Panel:
        jobs = _JOBS.series(
            "rljob_operator_job_info", f'phase="{phase}"', namespace="rljob_namespace"
        )
        # With no operator to say so, there is no number rather than 0.
        query = f"count({jobs}) or 0 * max(rljob_operator_leader == 1)"
        return number(phase, "short", "Jobs in this phase.", query)

    leaders = number(
        "Leading operators",
        "short",
        "There should be one. Training goes on with none, but no status changes.",
        "sum(rljob_operator_leader)",
    )
    alerts = number("Alerts", "short", "Those that fire for jobs.", f"count({_JOBS.alerts()})")
    return [
        in_phase("Running"),
        in_phase("Pending"),
        number("Actors", "short", "Those that stream to a learner.", f"sum({_JOBS.actors()})"),
        number("Speed", "si: steps/s", "Env steps a second, of all jobs.", f"sum({_SPEED})"),
        panels.steps(alerts.no_value("None"), "text", "red"),
        panels.steps(leaders.no_value("0"), "red", "green"),
    ]


def _jobs() -> Panel:
    table = panels.job_table(
        "Jobs",
        "Every RLJob that exists. A name opens its dashboard.",
        _JOBS.status(),
        {"phase": "Phase", "reason": "Reason"},
        {
            "Return": ("short", _JOBS.judged_return()),
            "Target": ("short", _JOBS.gauge("rljob_target_return")),
            "Env steps": ("short", _JOBS.gauge("rljob_env_steps_total")),
            "Speed": ("si: steps/s", _SPEED),
            "Actors": ("short", _JOBS.actors()),
            "Bottleneck": ("percentunit", _JOBS.learner_waiting()),
        },
    )
    mappings = DynamicConfigValue("mappings", panels.BOTTLENECK)
    return table.override_by_name("Bottleneck", [mappings]).height(10)


def _comparison() -> list[Panel]:
    return [
        graph(
            "Return",
            "short",
            "The last evaluation, or else the best policy's recent training episodes.",
            {_NAME: _JOBS.judged_return()},
        ),
        graph("Speed", "si: steps/s", "Env steps a second.", {_NAME: _SPEED}).min(0),
        graph(
            "Learners' time spent waiting",
            "percentunit",
            "A job that is high here wants more actors, or a smaller learner.",
            {_NAME: _JOBS.learner_waiting()},
        )
        .min(0)
        .max(1),
    ]


def _states() -> list[Panel]:
    phases = graph(
        "Jobs by phase",
        "short",
        "A finished job counts until it is deleted.",
        {"{{phase}}": f"count by (phase) ({_JOBS.status()})"},
    )
    alerts = panels.job_table(
        "Alerts",
        "Those that fire. Each has an entry on the manual's page on alerts.",
        _JOBS.alerts(),
        {"alertname": "Alert", "severity": "Severity"},
        {},
    )
    return [
        panels.coloured(panels.stacked(phases), _PHASES).decimals(0),
        alerts.no_value("None").height(8),
    ]


def _operator() -> list[Panel]:
    def rate(name: str) -> str:
        return f"rate(rljob_operator_{name}{RATE})"

    buckets = f"sum by (le) ({rate('reconcile_duration_seconds_bucket')})"
    memory = "process_resident_memory_bytes and on (namespace, pod) rljob_operator_leader"
    return [
        graph(
            "Reconciles",
            "ops",
            "One that fails is retried, and its cause is in the operator's log.",
            {
                "all": f"sum({rate('reconciles_total')})",
                "failed": f"sum({rate('reconcile_errors_total')})",
            },
        ).min(0),
        graph(
            "Time in a reconcile",
            "s",
            "Most of it is spent waiting for the API server.",
            {
                "median": f"histogram_quantile(0.5, {buckets})",
                "99th percentile": f"histogram_quantile(0.99, {buckets})",
            },
        ).min(0),
        graph(
            "Writes to the API server",
            "wps",
            "A job that trains has its status written every 5 s.",
            {"{{kind}}": f"sum by (kind) ({rate('writes_total')})"},
        ).min(0),
        graph(
            "Memory",
            "bytes",
            "It grows with the number of pods. The chart's `resources` set its limit.",
            {"{{pod}}": memory},
        ).min(0),
    ]
