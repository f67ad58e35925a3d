"""Schemas, each with values that fit it. The jsonschema package confirms that they do."""

import datetime
import decimal
import enum
import ipaddress
import uuid
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, HttpUrl, TypeAdapter

INT, STRING, BOOL, NULL = ({"type": name} for name in ("integer", "string", "boolean", "null"))
AWKWARD = 'é語🎉 "q" \\ / \n\t\x00\x7f\u2028'


def number(kind="number", **keywords):
    return {"type": kind, **keywords}


def string(**keywords):
    return STRING | keywords


def array(items=None, **keywords):
    return {"type": "array", **({} if items is None else {"items": items}), **keywords}


def record(required=None, extra=None, /, **properties):
    names = list(properties) if required is None else required
    return {"type": "object", "properties": properties, "required": names, **(extra or {})}


def mapping(**keywords):
    return {"type": "object", **keywords}


PLAIN = [
    (True, [None, 1.5, "a", [[], {}], {"a": {"b": [1, "c"]}}]),
    ({}, [False, -0.0, 1e-7, 1.5e300]),
    (NULL, [None]),
    (BOOL, [True, False]),
    (INT, [0, -1, 10**19]),
    (number(), [0, -2.5, 1e21, 0.00012345678901234567]),
    ({"type": ["string", "null", "integer"]}, ["", None, 7]),
    ({"minimum": 3, "maxLength": 1}, [3, "a", None, [0]]),
    (number("integer", minimum=1, maximum=100), [1, 9, 10, 99, 100]),
    (number("integer", minimum=-15, maximum=-7), [-15, -10, -7]),
    (number("integer", exclusiveMinimum=0, exclusiveMaximum=3), [1, 2]),
    (number("integer", minimum=1900, maximum=2026), [1900, 1999, 2026]),
    (number("integer", minimum=0.5, maximum=2.5), [1, 2]),
    (number("integer", minimum=-(2**63), maximum=2**63 - 1), [-(2**63), 0, 2**63 - 1]),
    (number("integer", multipleOf=7, minimum=-20, maximum=800), [-14, 0, 7, 798]),
    (number("integer", multipleOf=2.5), [5, -1000]),
    (number(minimum=0, maximum=1), [0, 0.0, 0.5, 0.30000000000000004, 1, 1.0]),
    (number(exclusiveMinimum=0, exclusiveMaximum=1), [0.001, 0.9999999999999999]),
    (number(minimum=-0.25, maximum=-0.125), [-0.25, -0.2, -0.125]),
    (number(minimum=99.5, exclusiveMaximum=100.25), [99.5, 100, 100.2499]),
    (number(exclusiveMinimum=-273.15), [-273.1, 0, 5000.5]),
    (number(maximum=1.7976931348623157e308), [-5, 1234.5]),
    (number(multipleOf=0.25, minimum=-1, maximum=3), [-0.75, 0, 2.5, 3.0]),
    (number(multipleOf=0.01, minimum=0), [0.07, 19.99]),
    (STRING, ["", AWKWARD]),
    (string(minLength=3), ["abc", "🎉🎉🎉", "the bank"]),
    (string(maxLength=2), ["", "語🎉", "\n\n"]),
    (string(minLength=5, maxLength=5), [" the ", "ééééé"]),
    ({"enum": ["red", "green", "greenish", "", AWKWARD]}, ["green", "greenish", "", AWKWARD]),
    ({"enum": [1, 12, 2.5, -3, None, True, "1"]}, [1, 12, 2.5, -3, None, True, "1"]),
    ({"enum": [[1, [2]], {"b": 1, "a": None}, []]}, [[1, [2]], {"b": 1, "a": None}, []]),
    (string(enum=["a", "bb", 3], minLength=2), ["bb"]),
    ({"const": "the bank"}, ["the bank"]),
    ({"const": None}, [None]),
    ({"enum": [f"item {n}" for n in range(300)]}, ["item 2", "item 299"]),
]

PATTERNS = [
    (string(pattern=pattern, **keywords), values)
    for pattern, keywords, values in [
        (r"^[A-Z]{3}-\d{4}$", {}, ["ABC-0123"]),
        (r"^(cat|dog)s?$", {}, ["cat", "dogs"]),
        (r"an", {"maxLength": 6}, ["an", "a bank", "é an"]),
        (r"^a|b$", {"maxLength": 4}, ["axx", "xb"]),
        (r"^\+?[1-9]\d{1,14}$", {}, ["+4420", "12"]),
        (r"^#(?:[0-9a-fA-F]{3}){1,2}$", {}, ["#abc", "#A0B1C2"]),
        (r"^[^\s,]+(, [^\s,]+){2}$", {"maxLength": 14}, ["é, 語, 🎉"]),
        (r"^[\u4e00-\u9fff]{2,4}$", {}, ["日本語"]),
        (r"^[😀-🙏]+$", {"maxLength": 3}, ["😀🙏"]),
        (r'^"\\\n.\t$', {}, ['"\\\né\t']),
        (r"^(ab)+$", {"minLength": 3, "maxLength": 7}, ["abab", "ababab"]),
        (r"^(a{3}|b{7})$", {"minLength": 4}, ["b" * 7]),
        (r"^(?=.*\d)(?=.*[a-z]).{4,6}$", {}, ["1abc", "Xy 9"]),
        (r"^(?!the)\w{3}$", {}, ["thx", "a_1"]),
        (r"^\D\W\S$", {}, ["é-語"]),
        (r"^(?P<major>0|[1-9]\d?)\.\d{1,2}?$", {}, ["0.1", "10.25"]),
        (r"^[\w.-]{1,5}$", {}, ["a-b.c"]),
        (r"^$", {}, [""]),
    ]
]

FORMATS = [
    (string(format=name), values)
    for name, values in {
        "date": ["2024-02-29", "2000-02-29", "1999-12-31", "0001-01-01"],
        "time": ["23:59:59Z", "00:00:00.125+05:30"],
        "date-time": ["2026-01-31T08:00:00Z", "2026-04-30T08:00:00.5-08:00"],
        "duration": ["P1Y2M3DT4H5M6S", "PT20M", "P3W"],
        "email": ["a.b+c@mail.example.org"],
        "hostname": ["localhost", "a-b.example.com", "a.b.c.d.e"],
        "ipv4": ["0.0.0.0", "192.168.1.255"],
        "ipv6": ["::", "::1", "fe80::1:2", "1:2:3:4:5:6:7:8"],
        "uri": ["https://example.com", "http://example.com:8080/a/b%20c?d=e#f"],
        "uuid": ["123e4567-e89b-12d3-a456-426614174000"],
    }.items()
]

TREE = record(name=string(maxLength=3), children=array({"$ref": "#"}, maxItems=2))
LINK = record(value=BOOL, next={"anyOf": [{"$ref": "#/$defs/link"}, NULL]})
# Only its last member tells which branch an object is, however deep the ones inside it go.
LATE = {"anyOf": [NULL, *(record(of={"$ref": "#"}, op={"const": op}) for op in "+-*")]}


def nest(depth):
    return {"of": nest(depth - 1), "op": "+-*"[depth % 3]} if depth else None


NESTED = [
    (array(), [[], [1, "a", [None]]]),
    (array(INT, minItems=2), [[1, 2], [1, 2, 3]]),
    (array(BOOL, maxItems=0), [[]]),
    (array(string(maxLength=2), minItems=3, maxItems=3), [["", "a", "bc"]]),
    (array(array(number(minimum=0, maximum=9), maxItems=2), maxItems=3), [[[], [1.5, 2], [9]]]),
    (array(False, prefixItems=[INT, STRING], minItems=1), [[1], [1, "a"]]),
    (array(BOOL, prefixItems=[NULL], uniqueItems=False), [[], [None, True, False]]),
    (array(prefixItems=[INT, False]), [[], [4]]),
    (mapping(), [{}, {"a": 1, AWKWARD: [{}], "": None}]),
    (record(), [{}]),
    (record(b=INT, a=STRING), [{"b": 1, "a": ""}]),
    (record([], a=INT, ab=INT, abc=INT), [{}, {"ab": 1}, {"a": 1, "abc": 2}]),
    (
        record(["c"], a=BOOL, b=BOOL, c=BOOL, d=BOOL),
        [{"c": True}, {"a": True, "c": True, "d": False}],
    ),
    (record(**{AWKWARD: NULL}), [{AWKWARD: None}]),
    (record([], a=False, b=INT), [{}, {"b": 1}]),
    (record(["a", "z"], a=INT), [{"a": 1, "z": [2]}]),
    (
        record(None, {"additionalProperties": BOOL}, a=INT),
        [{"a": 1}, {"a": 1, "aa": True, "": False}],
    ),
    (record([], {"minProperties": 1, "maxProperties": 2}, a=NULL, b=NULL, c=NULL), [{"c": None}]),
    (record(["c"], {"maxProperties": 2}, a=NULL, b=NULL, c=NULL), [{"b": None, "c": None}]),
    (mapping(additionalProperties=INT, minProperties=1), [{"a": 1, "b": 2}]),
    (mapping(additionalProperties=False), [{}]),
    (
        mapping(propertyNames={"enum": ["x", "y"]}, additionalProperties=BOOL),
        [{"y": True, "x": False}],
    ),
    (mapping(propertyNames={"maxLength": 1}, maxProperties=2), [{"é": 1, "": []}]),
    (
        mapping(patternProperties={"^a.?$": INT, "^.b$": {"type": "number", "minimum": 5}}),
        [{"ab": 5, "a": -1, "bb": 5.5}],
    ),
    (record(None, {"patternProperties": {"^a$": {"maximum": -9}}}, a=INT), [{"a": -9}]),
    (
        mapping(
            patternProperties={r"^\w$": NULL},
            additionalProperties=INT,
            propertyNames={"maxLength": 1},
        ),
        [{"a": None, "-": 1}],
    ),
    ({"anyOf": [INT, string(maxLength=1), array(NULL)]}, [1, "a", [None]]),
    ({"anyOf": [record(a=INT, b=NULL), record(a=STRING, b=BOOL)]}, [{"a": "", "b": True}]),
    ({"anyOf": [number("integer", maximum=5), number(minimum=4.5, maximum=60)]}, [-9, 4.75, 50]),
    (record([], {"anyOf": [{"required": ["a"]}, {"required": ["b"]}]}, a=INT, b=INT), [{"b": 1}]),
    ({"oneOf": [INT, STRING, {"const": True}]}, [1, "", True]),
    ({"oneOf": [record(a=INT), record(b=INT)]}, [{"a": 1}, {"b": 1}]),
    (
        {"allOf": [record(a=INT), record(b=BOOL), {"properties": {"a": {"minimum": 8}}}]},
        [{"a": 8, "b": True}],
    ),
    (
        {"allOf": [number(multipleOf=4), number(multipleOf=6)], "maximum": 99, "minimum": 1},
        [12, 96],
    ),
    ({"allOf": [string(pattern="^[ab]{3}$"), string(pattern="ba")]}, ["bab", "aba"]),
    ({"$defs": {"a/b~": INT}, "$ref": "#/$defs/a~1b~0", "minimum": 3}, [3]),
    ({"definitions": {"n": NULL}, **array({"$ref": "#/definitions/n"})}, [[None, None]]),
    (TREE, [{"name": "a", "children": [{"name": "b", "children": []}] * 2}]),
    (
        {"$defs": {"link": LINK}, "$ref": "#/$defs/link"},
        [{"value": True, "next": {"value": False, "next": None}}],
    ),
    (record([], {"maxProperties": 1}, the=BOOL, again={"$ref": "#"}), [{"again": {"again": {}}}]),
    (LATE, [nest(4)]),
]


class Colour(enum.Enum):
    red = "red"
    blue = "blue"


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int = Field(ge=1, le=9)


class Dog(BaseModel):
    model_config = ConfigDict(extra="forbid")
    kind: Literal["dog", "puppy"] = "dog"
    colour: Colour | None = None


class Owner(BaseModel):
    """Someone with pets."""

    name: str = Field(max_length=8, description="The first name", examples=["x"])
    pets: list[Annotated[Cat | Dog, Field(discriminator="kind")]] = Field(max_length=2)
    heir: "Owner | None" = None


def from_pydantic(kind, *values):
    adapter = TypeAdapter(kind)
    return adapter.json_schema(), [adapter.dump_python(value, mode="json") for value in values]


CAT = Cat(kind="cat", lives=9)
PYDANTIC = [
    from_pydantic(Cat, CAT),
    from_pydantic(Dog, Dog(), Dog(kind="puppy", colour=Colour.red)),
    from_pydantic(Owner, Owner(name="a", pets=[CAT, Dog()], heir=Owner(name="b", pets=[]))),
    from_pydantic(tuple[int, Colour, float], (1, Colour.blue, 0.5)),
    from_pydantic(dict[Colour, list[bool]], {Colour.blue: [True]}),
    from_pydantic(dict[Annotated[str, Field(pattern="^x[0-9]$")], int], {"x1": 1}),
    from_pydantic(decimal.Decimal, decimal.Decimal("-12.50")),
    from_pydantic(
        Annotated[decimal.Decimal, Field(max_digits=5, decimal_places=2)], decimal.Decimal("123.45")
    ),
    from_pydantic(datetime.date | None, datetime.date(2028, 2, 29), None),
    from_pydantic(list[uuid.UUID], [uuid.UUID(int=5)]),
    from_pydantic(ipaddress.IPv4Address, ipaddress.IPv4Address("10.0.0.1")),
    from_pydantic(HttpUrl, HttpUrl("https://example.com/a")),
    from_pydantic(Literal[1, "a", None], 1, "a", None),
]

CASES = PLAIN + PATTERNS + FORMATS + NESTED + PYDANTIC
