"""Encrypt what must be stored, and must not be readable from a database or a backup alone."""

import hashlib
import hmac
import json
from base64 import urlsafe_b64encode
from typing import Any

from cryptography.fernet import Fernet, InvalidToken


class Seal:
    def __init__(self, secret: str) -> None:
        self._cipher = Fernet(urlsafe_b64encode(hashlib.sha256(f"seal {secret}".encode()).digest()))
        self._key = f"digest {secret}".encode()

    def close(self, value: Any) -> str:
        return self._cipher.encrypt(json.dumps(value).encode()).decode()

    def open(self, sealed: str) -> Any:
        """None if it was sealed under another secret."""
        try:
            return json.loads(self._cipher.decrypt(sealed))
        except InvalidToken:
            return None

    def keyed(self, digest: str) -> str:
        """A digest against which nobody without the secret can try guesses."""
        return hmac.new(self._key, digest.encode(), "sha256").hexdigest()
