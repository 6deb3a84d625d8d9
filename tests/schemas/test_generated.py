import json
import runpy

import pytest
from jsonschema import Draft202012Validator

from tests.support.cli import ROOT
from tests.support.engine import card, close, opened

FOLDER = ROOT / "schemas"


def test_the_generated_files_are_current():
    for path, text in runpy.run_path(str(FOLDER / "generate.py"))["generated_files"]().items():
        assert (FOLDER / path).read_text() == text, f"{path} is out of date: run `make schemas`"


@pytest.mark.parametrize("topic", ["fills", "claims", "control", "audit", "gates"])
def test_real_records_fit_their_schema(topic):
    rig = opened()
    rig.send("claims", {"type": "decision", "agent": "a", "symbol": "X", "action": "BUY"})
    rig.claim(card(11))
    rig.send("fills", close(1))
    rig.step(checkpoint=True)
    inputs = {t: [json.loads(record.value) for record in sent] for t, sent in rig.topics.items()}
    schema = Draft202012Validator(json.loads((FOLDER / "json" / f"{topic}.json").read_text()))
    for document in (inputs | {"audit": rig.audit, "gates": rig.gates})[topic]:
        schema.validate(document)
    assert not schema.is_valid({"type": "neither"})
