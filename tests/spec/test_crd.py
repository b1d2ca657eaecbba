import json
import re
from dataclasses import replace

import pytest

from hack import crd
from hack.definitions import DEFINITIONS, JOB

each_kind = pytest.mark.parametrize("definition", DEFINITIONS, ids=lambda each: each.kind)


def live_edit_rule(of=JOB):
    rule = crd.object_schema(of)["x-kubernetes-validations"][0]["rule"]
    return rule.replace("elf.spec.", "elf.")


@each_kind
def test_the_definition_is_far_below_the_size_that_kubectl_can_apply(definition):
    as_kubectl_notes_it = json.dumps(crd.custom_resource_definition(definition), separators=",:")
    assert len(as_kubectl_notes_it) < 2**18 / 2


@each_kind
def test_columns_and_scale_point_at_fields_of_the_right_type(definition):
    (version,) = crd.custom_resource_definition(definition)["spec"]["versions"]
    scale = version["subresources"].get("scale", {})
    wanted = {path: "integer" if "Replicas" in use else "string" for use, path in scale.items()}
    columns = version["additionalPrinterColumns"]
    wanted |= {column["jsonPath"]: column["type"] for column in columns if column["name"] != "Age"}
    for path, kind in wanted.items():
        field = version["schema"]["openAPIV3Schema"]
        for name in re.sub(r"\[.*\]", "", path).split(".")[1:]:
            field = field.get("items", field)["properties"][name]
        assert ("date" if field.get("format") == "date-time" else field["type"]) == kind, path


def test_the_live_edit_rule_names_no_field_that_cel_cannot_see():
    spec = crd.job_schema()["properties"]["spec"]
    for path in re.findall(r"self\.([\w.]+)", live_edit_rule()):
        field = spec
        for name in path.split("."):
            field = field["properties"][name]
        assert "type" in field.get("additionalProperties", field), f"add {path} to LIVE_FIELDS"


def test_naming_a_live_field_frees_it_and_none_of_its_neighbours():
    assert "self.checkpoint == oldSelf.checkpoint" in live_edit_rule()
    rule = live_edit_rule(replace(JOB, live_fields=(*JOB.live_fields, "checkpoint.keep")))
    assert "checkpoint.keep" not in rule
    assert "self.checkpoint == oldSelf.checkpoint" not in rule
    assert "self.checkpoint.initFrom == oldSelf.checkpoint.initFrom" in rule


def test_a_sections_default_holds_every_field_that_its_rules_may_read():
    spec = crd.job_schema()["properties"]["spec"]["properties"]
    assert spec["storage"]["default"] == {"retain": True}
    assert spec["actors"]["default"] == {}
