import pytest

from rljob.errors import InputError
from rljob.spec import load_job
from tests.spec.corpus import manifest, write


@pytest.fixture
def spec_with(tmp_path):
    path = write(tmp_path / "job.yaml", manifest(model="{hiddenSizes: [8, 16]}", seed=3))
    return lambda *overrides: load_job(path, overrides).spec


def test_a_value_is_read_as_it_would_be_in_the_file(spec_with):
    spec = spec_with("algorithm.impala.learningRate=1e-4", "stop.envSteps=1e6", "storage.retain=no")
    assert spec.algorithm.impala.learning_rate == 0.0001
    assert spec.stop.env_steps == 1_000_000
    assert spec.storage.retain is False


def test_a_mapping_replaces_the_old_one_so_the_algorithm_can_be_switched(spec_with):
    assert spec_with("algorithm={appo: {}}").algorithm.name == "appo"


def test_later_overrides_build_on_earlier_ones(spec_with):
    assert spec_with("algorithm={appo: {}}", "algorithm.appo.epochs=7").algorithm.appo.epochs == 7


def test_null_removes_a_field_and_makes_no_parents(spec_with):
    spec = spec_with("seed=null", "evaluation.episodes=null")
    assert (spec.seed, spec.evaluation) == (0, None)


@pytest.mark.parametrize(
    ("override", "sizes"),
    [("[0]=4", [4, 16]), (".1=4", [8, 4]), ("[2]=4", [8, 16, 4]), ("[0]=null", [16]), ("=[]", [])],
)
def test_a_list_entry_can_be_set_added_or_removed(override, sizes, spec_with):
    assert spec_with(f"model.hiddenSizes{override}").model.hidden_sizes == sizes


def test_missing_lists_and_mappings_are_made_on_the_way(spec_with):
    assert spec_with("environment.wrappers[0].name=a:B").environment.wrappers[0].name == "a:B"


def test_a_key_may_hold_a_dot_and_a_value_an_equals_sign(spec_with):
    assert spec_with(r"environment.kwargs.a\.b=c=d").environment.kwargs == {"a.b": "c=d"}


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("seed", "--set seed: write it as PATH=VALUE"),
        ("stop..seconds=1", "write it as PATH=VALUE"),
        ("seed=", "VALUE must be one YAML value"),
        ("spec.seed=1", "PATH starts below spec"),
        ("seed={", "not valid YAML"),
        ("seed.a=1", "spec.seed is not a mapping"),
        ("stop[0]=1", "spec.stop is not a list"),
        ("model.hiddenSizes.a=1", "spec.model.hiddenSizes is a list"),
        ("model.hiddenSizes[3]=1", "spec.model.hiddenSizes has no entry 3"),
        ("actors.replica=1", "with --set: spec.actors.replica: unknown field; did you mean"),
        ("algorithm.appo={}", "not impala and appo"),
        ("seed=-1", "spec.seed: must be at least 0, not -1"),
        ("a." * 5000 + "a=1", "more than 64 steps"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_override_is_refused_with_its_cause(override, cause, spec_with):
    with pytest.raises(InputError) as caught:
        spec_with(override)
    assert cause in str(caught.value)
