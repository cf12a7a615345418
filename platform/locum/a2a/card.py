"""An agent's card. The schemas of its skills travel in an extension."""

import asyncio
import copy
import json
import re
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import cast
from urllib.parse import urljoin, urlsplit

import jwt
from a2a import types
from a2a.client.card_resolver import parse_agent_card
from a2a.utils.signing import SignatureVerificationError, create_signature_verifier
from google.protobuf.json_format import ParseDict, ParseError
from google.protobuf.struct_pb2 import Struct
from joserfc.jwk import import_key
from jsonschema import Draft202012Validator, SchemaError

from locum.a2a.wire import restore_integers
from locum.auth.dialects import ASYMMETRIC
from locum.contract.action import canonical
from locum.contract.base import JsonObject
from locum.contract.errors import InvalidAnswer, InvalidInput, LocumError, Unavailable
from locum.contract.skill import SkillSchema
from locum.estate.config.hosted import CARD_PATHS
from locum.service.http import AsyncClient, RequestError, read_at_most

SKILLS_EXTENSION = "urn:locum:skills:v1"
RPC_PATH = "/a2a"
REST_PATH = "/a2a/rest"
MAX_CARD_BYTES = 4 * 1024 * 1024
FETCH_SECONDS = 10
MAX_FOREIGN_SKILLS = 100

_MODES = ["text/plain", "application/json"]
_OUTSIDE_REFERENCE = re.compile(r'"\$(?:ref|dynamicRef)": "(?!#)')
MAX_SIGNATURES = 4
BINDINGS = ("JSONRPC", "HTTP+JSON")
_INTERFACES = ("supportedInterfaces", "additionalInterfaces")


class _Absent(Unavailable):
    pass


def build_card(
    name: str, description: str, version: str, url: str, skills: Sequence[SkillSchema], *, a2a_0_3: bool = True
) -> types.AgentCard:
    schemas = ParseDict({"skills": [skill.model_dump(mode="json") for skill in skills]}, Struct())
    extension = types.AgentExtension(
        uri=SKILLS_EXTENSION, description="The JSON Schemas of each skill's arguments and facts.", params=schemas
    )
    bearer = types.HTTPAuthSecurityScheme(scheme="bearer", bearer_format="JWT")
    return types.AgentCard(
        name=name,
        description=description,
        version=version,
        supported_interfaces=[
            types.AgentInterface(url=url + path, protocol_binding=binding, protocol_version=protocol)
            for protocol in (("1.0", "0.3") if a2a_0_3 else ("1.0",))
            for binding, path in (("JSONRPC", RPC_PATH), ("HTTP+JSON", REST_PATH))
        ],
        capabilities=types.AgentCapabilities(streaming=True, extensions=[extension]),
        security_schemes={"bearer": types.SecurityScheme(http_auth_security_scheme=bearer)},
        security_requirements=[types.SecurityRequirement(schemes={"bearer": types.StringList()})],
        default_input_modes=_MODES,
        default_output_modes=_MODES,
        skills=[
            types.AgentSkill(id=s.name, name=s.name, description=s.description, tags=[name], examples=s.examples)
            for s in skills
        ],
    )


async def fetch_card(http: AsyncClient, url: str) -> JsonObject:
    """`url` is the agent's address, or that of the card itself."""
    if urlsplit(url).path.endswith(".json"):
        return await fetch_json(http, url)
    try:
        return await fetch_json(http, url + CARD_PATHS[0])
    except _Absent as error:
        with suppress(LocumError):
            return await fetch_json(http, url + CARD_PATHS[1])
        raise error from None


def with_whole_addresses(card: JsonObject, url: str) -> JsonObject:
    """Some cards give a path where a URL belongs."""

    def whole(entry: object) -> object:
        relative = isinstance(entry, dict) and isinstance(entry.get("url"), str) and not urlsplit(entry["url"]).scheme
        base = url if url.endswith(".json") else f"{url}/"
        return entry | {"url": urljoin(base, entry["url"])} if relative and isinstance(entry, dict) else entry

    try:
        lists = {name: list(map(whole, card[name])) for name in _INTERFACES if isinstance(card.get(name), list)}
        return cast(JsonObject, whole(card)) | lists
    except ValueError:
        raise InvalidAnswer("The card lists an address that is not a URL.") from None


def callable_addresses(parsed: types.AgentCard) -> list[str]:
    offered = [each for each in parsed.supported_interfaces if each.protocol_binding in BINDINGS]
    if not offered:
        raise InvalidAnswer("The card offers neither JSON-RPC nor REST.")
    if not any(re.match(r"$|0\.3|1\b", each.protocol_version) for each in offered):
        version = offered[0].protocol_version[:20]
        raise InvalidAnswer(f"The card is for A2A {version}, and Locum speaks versions 0.2 to 1.0.")
    return [each.url for each in offered]


async def fetch_json(http: AsyncClient, url: str) -> JsonObject:
    """A redirect is never followed: it could lead to a host that the estate does not allow."""
    try:
        async with asyncio.timeout(FETCH_SECONDS), http.stream("GET", url) as reply:
            if reply.is_redirect:
                raise InvalidAnswer(f"{url} redirects, and redirects are not followed.")
            if reply.status_code != 200:
                raise (_Absent if reply.status_code == 404 else Unavailable)(
                    f"{url} answered HTTP {reply.status_code}."
                )
            if (content := await read_at_most(reply, MAX_CARD_BYTES)) is None:
                raise InvalidAnswer(f"{url} is larger than {MAX_CARD_BYTES:,} bytes.")
        found = json.loads(content)
        json.dumps(found, allow_nan=False, ensure_ascii=False).encode()
    except (RequestError, TimeoutError):
        raise Unavailable(f"{url} cannot be reached.") from None
    except (ValueError, RecursionError):
        found = None
    if not isinstance(found, dict):
        raise InvalidAnswer(f"{url} is not a JSON object.")
    return found


def parse_card(card: JsonObject) -> types.AgentCard:
    """Read a card of A2A 1.0, 0.3 or 0.2. The calls of 0.2 are those of 0.3."""
    parsed = _as_served(card)
    for each in parsed.supported_interfaces:
        each.protocol_version = re.sub(r"^0\.2\b.*", "0.3.0", each.protocol_version)
    return parsed


def for_calling(card: JsonObject) -> types.AgentCard:
    """Without its skills and their schemas, which a caller does not need and protobuf is slow to read."""
    if _skills_extensions(card):
        kept = [{"uri": SKILLS_EXTENSION} if _holds_skills(e) else e for e in card["capabilities"]["extensions"]]
        card = card | {"capabilities": card["capabilities"] | {"extensions": kept}}
    return parse_card(card | {"skills": []})


def _skills_extensions(card: JsonObject) -> list[JsonObject]:
    listed = capabilities.get("extensions") if isinstance(capabilities := card.get("capabilities"), dict) else None
    return list(filter(_holds_skills, listed)) if isinstance(listed, list) else []


def _holds_skills(extension: object) -> bool:
    return isinstance(extension, dict) and extension.get("uri") == SKILLS_EXTENSION


def _as_served(card: JsonObject) -> types.AgentCard:
    try:
        return parse_agent_card(copy.deepcopy(card))
    except (ParseError, TypeError, AttributeError, ValueError):
        raise InvalidAnswer("The card is not an A2A agent card.") from None


def foreign_skills(parsed: types.AgentCard) -> tuple[SkillSchema, ...]:
    """Skills without arguments, from what any card says. One that lists none is one skill."""
    skills: dict[str, SkillSchema] = {}
    for skill in parsed.skills[:MAX_FOREIGN_SKILLS] or [types.AgentSkill(id="ask", description=parsed.description)]:
        stem = (
            re.sub(r"[^a-z0-9]+", "_", (skill.id or skill.name).lower()).lstrip("_0123456789")[:56].rstrip("_") or "ask"
        )
        name = f"{stem}_{len(skills) + 1}" if stem in skills else stem
        if not (description := _plain(skill.description or skill.name or parsed.description)):
            raise InvalidAnswer("The card describes no skill, so nothing could be routed to it.")
        examples = tuple(filter(None, map(_plain, skill.examples[:MAX_FOREIGN_SKILLS])))
        shapes = {"arguments": {"type": "object", "properties": {}}, "facts": {}}
        skills[name] = SkillSchema(name=name, description=description, scope="", examples=examples, **shapes)
    return tuple(skills.values())


def _plain(text: str) -> str:
    return " ".join(re.sub(r"[{}]", " ", text).split())[:500]


def typed_skills(card: JsonObject, checked: Sequence[SkillSchema] = ()) -> tuple[SkillSchema, ...]:
    """The schemas of the `checked` skills are known to be sound."""
    if not (found := _skills_extensions(card)):
        raise InvalidAnswer(f"The card has no typed skills (the extension {SKILLS_EXTENSION}); add it as foreign.")
    try:
        listed = restore_integers(found[0]["params"])["skills"]
        skills = tuple(SkillSchema.model_validate(_in_key_order(skill)) for skill in listed)
        schemas = _schemas(skills)
        for written in schemas.keys() - _schemas(checked).keys():
            Draft202012Validator.check_schema(schemas[written])
            if _OUTSIDE_REFERENCE.search(written):
                raise InvalidAnswer("A skill's schema refers to another document.")
    except (KeyError, TypeError, ValueError, SchemaError, RecursionError):
        raise InvalidAnswer("The schemas of the card's skills cannot be read.") from None
    if len({skill.name for skill in skills}) < len(skills):
        raise InvalidAnswer("Two of the card's skills share a name.")
    return skills


def _schemas(skills: Sequence[SkillSchema]) -> dict[str, JsonObject]:
    return {json.dumps(each, sort_keys=True): each for skill in skills for each in (skill.arguments, skill.facts)}


def _in_key_order(value: object) -> object:
    """Protobuf shuffles a mapping's keys, and the same card must always read the same."""
    return json.loads(json.dumps(value, sort_keys=True))


async def signer_of(
    card: JsonObject, http: AsyncClient, *, required: str | None, fallback: str, allows: Callable[[str], bool]
) -> str | None:
    """The thumbprint of the key that signed it, or None for a card without a signature.

    The keys are those at `required`; or else at the signature's `jku`; or else at `fallback`.
    """
    if not (signatures := for_calling(card).signatures):
        if required:
            raise InvalidAnswer("The card is not signed, and its entry names the keys that it must be signed with.")
        return None
    for signature in signatures[:MAX_SIGNATURES]:
        with suppress(ValueError, TypeError, KeyError, AttributeError, jwt.PyJWTError):
            header = json.loads(urlsafe_b64decode(signature.protected + "=="))
            if not allows(url := required or header.get("jku") or fallback):
                raise InvalidAnswer("The keys of the card's signature are on a host that the estate does not allow.")
            for key in (await fetch_json(http, url))["keys"]:
                named = key.get("kid") == header.get("kid") and header["alg"] in ASYMMETRIC
                if named and _holds(card, signature.protected, signature.signature, jwt.PyJWK(key, header["alg"])):
                    return import_key(key).thumbprint()
    raise InvalidAnswer("The card's signature does not match its content and its keys.")


def _holds(card: JsonObject, protected: str, signature: str, key: jwt.PyJWK) -> bool:
    """Some sign the card as the SDK reads it, and others the JSON that they serve."""
    with suppress(SignatureVerificationError):
        create_signature_verifier(lambda _kid, _jku: key, [key.algorithm_name])(_as_served(card))
        return True
    with suppress(jwt.PyJWTError, InvalidInput):
        content = canonical({name: value for name, value in card.items() if name != "signatures"})
        payload = urlsafe_b64encode(content).decode().rstrip("=")
        jwt.PyJWS().decode(f"{protected}.{payload}.{signature}", key, [key.algorithm_name])
        return True
    return False
