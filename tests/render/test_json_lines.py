import json

from midwire.render import from_jsonable, jsonable


def test_keys_that_json_would_spell_alike_stay_apart():
    value = {1: "a", "1": "b", "[1]": "c", None: [{2: b"\0"}], "null": "e"}
    spelled = json.loads(json.dumps(jsonable(value)))
    assert list(spelled) == ["[[1]]", "1", "[1]", "[null]", "null"]
    assert from_jsonable(spelled, like=value) == value
