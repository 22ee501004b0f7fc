import json

import pytest

from midwire import Pipeline, load_protocol
from midwire.render import JsonFormat, from_jsonable, jsonable


def test_keys_that_json_would_spell_alike_stay_apart():
    value = {1: "a", "1": "b", "[1]": "c", None: [{2: b"\0"}], "null": "e"}
    spelled = json.loads(json.dumps(jsonable(value)))
    assert list(spelled) == ["[[1]]", "1", "[1]", "[null]", "null"]
    assert from_jsonable(spelled, like=value) == value


@pytest.mark.parametrize(
    "value",
    [1.5, 2**70, "a\n", "\x7f", "\x9b", "\udcff", b"\0", float("nan"), {1: 2, "1": 3}, (1,), {1}],
)
def test_a_line_is_plain_ascii_and_keeps_what_json_lacks(value):
    message = Pipeline(load_protocol("lines")).new_connection().read("client", "binary", b"{}\n", 0)
    message.know_fields({"value": value})
    line = JsonFormat().render([message])
    assert f'"fields": {json.dumps(jsonable({"value": value}))}' in line
