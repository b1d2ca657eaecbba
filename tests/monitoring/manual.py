"""Reading the manual's pages on alerts and metrics."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"
ALERTS_PAGE = (DOCS / "how-to/alerts.md").read_text()
METRICS_PAGE = (DOCS / "reference/metrics.md").read_text()
ALERTS = re.findall(r"^## (RLJob\w+)$", ALERTS_PAGE, re.MULTILINE)
METRICS = {
    name
    for cell in re.findall(r"^\| (`rljob_.*?) \|", METRICS_PAGE, re.MULTILINE)
    for name in re.findall(r"rljob_\w+", cell)
}


def as_listed(metric):
    """The name under which the page lists a series."""
    if metric.startswith("rljob_algorithm_"):
        return "rljob_algorithm_NAME"
    return re.sub("_(bucket|count|sum)$", "", metric)
