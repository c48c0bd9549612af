"""Routes, completes and validates messages by the extract of GitHub's OpenAPI description."""

import json
import re
from pathlib import Path

from openapi_schema_validator import OAS30Validator, OAS31Validator

EXTRACT = json.loads(Path(__file__).with_name("openapi.json").read_text())
FILLERS = {
    "integer": 0,
    "number": 0,
    "boolean": False,
    "array": [],
    "string": "",
    "uri": "https://example.invalid/",
    "uri-template": "https://example.invalid/",
    "email": "nobody@example.invalid",
    "date-time": "2025-01-01T00:00:00Z",
}
KINDS = {dict: "object", list: "array", str: "string", int: "integer", bool: "boolean"}
ABSENT = object()


class Violation(Exception):
    """A message that GitHub's description doesn't allow."""


def inline(node, document):
    """Resolving references once makes validation several times faster."""
    if isinstance(node, list):
        return [inline(item, document) for item in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        _, _, kind, name = node["$ref"].split("/")
        return inline(document["components"][kind][name], document)
    if node.get("nullable") is True and "enum" in node:
        # GitHub means null to be allowed, and sends it; OpenAPI 3.0.3 wants it listed.
        node = node | {"enum": [*node["enum"], None]}
    # A discriminator only picks among the `oneOf`, by references that are gone now.
    return {key: inline(value, document) for key, value in node.items() if key != "discriminator"}


def kinds(schema):
    kind = schema.get("type", "object")
    return [*([kind] if isinstance(kind, str) else kind), *["null"] * schema.get("nullable", 0)]


def allows_null(schema):
    return "null" in kinds(schema) and None in schema.get("enum", [None])


def complete(schema, value=ABSENT):
    """Adds the required fields that no test cares about."""
    if value is None:
        return None
    choices = schema.get("oneOf") or schema.get("anyOf")
    if value is ABSENT and not choices and allows_null(schema):
        return None
    for part in schema.get("allOf", []):
        if isinstance(value, dict) and "properties" in part:
            # A field that one part lets be null may be required of the next.
            value = {
                name: item
                for name, item in value.items()
                if item is not None or allows_null(part["properties"].get(name, {"type": "null"}))
            }
        value = complete(part, value)
    if choices:
        fitting = [choice for choice in choices if KINDS.get(type(value)) in kinds(choice)]
        value = complete((fitting or choices)[0], value)
    if value is ABSENT:
        if "enum" in schema:
            return schema["enum"][0]
        kind = kinds(schema)[0]
        value = {} if kind == "object" else FILLERS.get(schema.get("format"), FILLERS[kind])
    if isinstance(value, list):
        return [complete(schema.get("items", {}), item) for item in value]
    if isinstance(value, dict):
        properties = schema.get("properties", {})
        return {
            name: complete(properties.get(name, {}), value.get(name, ABSENT))
            for name in [*value, *schema.get("required", [])]
        }
    return value


def validate(validator, schema, value, what):
    checker = validator(schema, format_checker=validator.FORMAT_CHECKER)
    for error in checker.iter_errors(value):
        raise Violation(f"{what}: {error.json_path}: {error.message[-300:]}")
    return value


class Operation:
    def __init__(self, name, description):
        self.name = name
        self.method = description["method"]
        self.pattern = re.compile(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", description["path"]))
        self.description = description

    def check_request(self, path, query, body):
        """Returns the parameters, typed."""
        declared = {item["name"]: item for item in self.description.get("parameters", [])}
        parameters = {}
        for name, text in (query | path).items():
            if name not in declared:
                raise Violation(f"{self.name} has no parameter {name}")
            schema = declared[name]["schema"]
            value = int(text) if schema.get("type") == "integer" and text.isdigit() else text
            parameters[name] = validate(OAS30Validator, schema, value, f"{self.name} {name}")
        expected = self.description.get("requestBody", {})
        if body is not None and expected:
            schema = expected["content"]["application/json"]["schema"]
            validate(OAS30Validator, schema, body, f"request to {self.name}")
        elif body or expected.get("required"):
            raise Violation(f"{self.name} got the body {body!r}")
        return parameters

    def response(self, status, value):
        described = self.description["responses"].get(str(status))
        if described is None:
            raise Violation(f"{self.name} never answers {status}")
        if "content" not in described:
            return None
        schema = described["content"]["application/json"]["schema"]
        return validate(OAS30Validator, schema, complete(schema, value), f"answer of {self.name}")


OPERATIONS = [
    Operation(name, inline(description, EXTRACT["rest"]))
    for name, description in EXTRACT["rest"]["operations"].items()
]
# A fixed segment wins over a parameter: /issues/comments is no issue number.
OPERATIONS.sort(key=lambda operation: operation.pattern.groups)
EVENTS = inline(EXTRACT["webhooks"]["events"], EXTRACT["webhooks"])


def route(method, path):
    for operation in OPERATIONS:
        if operation.method == method and (match := operation.pattern.fullmatch(path)):
            return operation, match.groupdict()
    raise Violation(f"{method} {path} is not among the extracted operations")


def webhook(event, payload):
    schema = EVENTS[f"{event}-{payload['action']}".replace("_", "-")]
    return validate(OAS31Validator, schema, complete(schema, payload), f"webhook {event}")
