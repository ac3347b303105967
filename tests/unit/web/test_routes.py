from urllib.parse import quote, urlencode

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from palate.records import InvalidRecord
from palate_service.web.openapi import openapi_document
from palate_service.web.routes import ROUTES

EXPLANATION = next(route for route in ROUTES if "explanations" in route.path)
IDS = st.text(min_size=1, max_size=20) | st.sampled_from(["-", "..", "%2F", "a/b", "+", "null"])


@given(IDS, IDS)
def test_any_ids_survive_the_path_and_the_query(user_id, item_id):
    ids = {"user_id": user_id, "item_id": item_id}
    path = f"/v1/users/{quote(user_id, safe='')}/explanations/{quote(item_id, safe='')}"
    assert EXPLANATION.parameters(path, "", 256) == ids
    assert EXPLANATION.parameters("/v1/users/-/explanations/-", urlencode(ids), 256) == ids


def test_an_ids_limit_is_in_bytes():
    assert EXPLANATION.parameters(f"/v1/users/{quote('é' * 128)}/explanations/a", "", 256)
    with pytest.raises(InvalidRecord, match="max_id_bytes"):
        EXPLANATION.parameters(f"/v1/users/{quote('é' * 129)}/explanations/a", "", 256)


def test_the_openapi_document_describes_every_route_with_valid_schemas():
    document = openapi_document()
    for route in ROUTES:
        operation = document["paths"][route.path][route.method.lower()]
        in_path = [p["name"] for p in operation.get("parameters", []) if p["in"] == "path"]
        assert operation["summary"]
        assert in_path == route.path_ids
    for schema in document["components"]["schemas"].values():
        jsonschema.Draft202012Validator.check_schema(schema)
