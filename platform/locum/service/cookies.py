"""Cookies that a browser carries, and can neither read nor change."""

import hashlib
import json
import time
from contextlib import suppress
from urllib.parse import urlsplit

from joserfc import jwe
from joserfc.errors import JoseError
from joserfc.jwk import OctKey
from starlette.requests import Request
from starlette.responses import Response

from locum.contract.base import JsonObject

_HEADER = {"alg": "dir", "enc": "A256GCM"}


class Cookies:
    def __init__(self, url: str, secret: str) -> None:
        parts = urlsplit(url)
        self._key = OctKey.import_key(hashlib.sha256(secret.encode()).digest())
        self._secure = parts.scheme == "https"
        # `__Host-` keeps a neighbouring host from planting one. A browser shares cookies between a host's ports.
        self._prefix, self._suffix = "__Host-" if self._secure else "", f"-{parts.port}" if parts.port else ""

    def seal(self, purpose: str, value: JsonObject, seconds: float) -> str:
        content = json.dumps({"purpose": purpose, "value": value, "until": time.time() + seconds})
        return jwe.encrypt_compact(dict(_HEADER), content, self._key, list(_HEADER.values()))

    def unseal(self, purpose: str, sealed: str) -> JsonObject | None:
        with suppress(JoseError, ValueError, TypeError, KeyError):
            content = json.loads(jwe.decrypt_compact(sealed, self._key, list(_HEADER.values())).plaintext or "")
            return content["value"] if content["purpose"] == purpose and content["until"] > time.time() else None
        return None

    def write(self, response: Response, name: str, value: JsonObject, seconds: float) -> None:
        sealed = self.seal(name, value, seconds)
        response.set_cookie(self._full(name), sealed, int(seconds), secure=self._secure, httponly=True, samesite="lax")

    def read(self, request: Request, name: str) -> JsonObject | None:
        return self.unseal(name, request.cookies.get(self._full(name), ""))

    def clear(self, response: Response, name: str) -> None:
        response.delete_cookie(self._full(name), secure=self._secure, httponly=True)

    def _full(self, name: str) -> str:
        return f"{self._prefix}{name}{self._suffix}"
