import pytest

import vcjax
from vcjax.cli.flags import take_config_fields
from vcjax.config.resolving import resolve


@pytest.mark.parametrize(
    ("field", "text", "value"),
    [
        ("scale.search", "true", True),
        ("scale.search", "False", False),
        ("scale.sides", "(224,400)", (224, 400)),
        ("scale.sides", "300", (300,)),
        ("train.photos", "1e3", 1000),
        ("train.holdout", "0", 0.0),
        ("data.parts", "front light, wheel", ("front light", "wheel")),
        ("data.parts", "('a,b', 'c')", ("a,b", "c")),
        ("data.parts", "[a,b]", ("a", "b")),
        ("data.parts", "7", ("7",)),
        ("data.rename", "left=side,right=side", ("left=side", "right=side")),
        ("data.rename", {"left": "side"}, ("left=side",)),
    ],
)
def test_values_as_people_type_them(field, text, value):
    section, name = field.split(".")
    assert resolve({field: text}).to_dict()[section][name] == value


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"backbone.nmae": "vgg16"}, "Did you mean 'backbone.name'"),
        ({"seed": "one"}, "seed must be a whole number"),
        ({"seed": 1.5}, "seed must be a whole number"),
        ({"voting.beta": "nan"}, "voting.beta must be a finite number"),
        ({"voting.beta": 2}, "voting.beta must be from 0 to 1"),
        ({"scale.search": "maybe"}, "scale.search must be True or False"),
        ({"method": "json:loads"}, "must be a dataclass"),
        ({"method": "nowhere:Mine"}, "cannot be imported"),
        ("missing.py", "missing.py is not a Python file"),
    ],
)
def test_faults_name_the_field(overrides, message):
    with pytest.raises(vcjax.InputError, match=message):
        resolve(overrides)


def test_later_layers_win_and_a_file_takes_an_argument(tmp_path):
    (tmp_path / "c.py").write_text("def get_config(n='1'):\n    return {'seed': n, 'train': {'photos': 5}}")
    config = resolve({"seed": 9, "train.views": 3}, f"{tmp_path}/c.py:4", {"train.photos": 6})
    assert (config.seed, config.train.views, config.train.photos) == (4, 3, 6)


def test_the_defaults_are_locked_and_resolve_to_themselves():
    defaults = vcjax.default_config()
    assert resolve(defaults) == resolve()
    with pytest.raises(AttributeError):
        defaults.backbone.nmae = "vgg16"


def test_flags_take_a_value_in_three_ways():
    arguments = ["train", "--config.seed", "3", "d", "--config.scale.search", "--config=f.py", "--config.a=b=c"]
    assert take_config_fields(arguments) == (
        ["train", "d", "--config=f.py"],
        {"seed": "3", "scale.search": "True", "a": "b=c"},
    )
