import json

import pytest
from pydantic import BaseModel, Field

import clearhead


class Forecast(BaseModel):
    wet: bool
    days: int = Field(ge=1, le=7)


def test_a_schema_is_a_model_a_dict_or_text(fixtures):
    model = clearhead.load(fixtures / "llama")
    schema = Forecast.model_json_schema()
    options = {"temperature": 1, "seed": 2}
    text = model.generate("a", json_schema=Forecast, **options).text
    assert Forecast.model_validate_json(text)
    assert model.generate(["a", "b"], json_schema=schema, **options)[0].text == text
    assert "".join(model.stream("a", json_schema=json.dumps(schema), **options)) == text
    assert Forecast.model_validate_json(model.chat().send("a", json_schema=Forecast).text)
    with pytest.raises(clearhead.Error, match="uniqueItems"):
        model.generate("a", json_schema={"uniqueItems": True})
    with pytest.raises(TypeError, match="Pydantic"):
        model.generate("a", json_schema=int)
