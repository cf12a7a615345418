"""The keys that sign tokens, and their rotation."""

import time
from itertools import pairwise

from joserfc.jwk import ECKey
from sqlalchemy import Connection, delete, insert, select

from locum.auth.claims import ALGORITHM
from locum_identity.tables import signing_keys

LONGEST_TOKEN_SECONDS = 3600


def load_keys(connection: Connection) -> list[ECKey]:
    """The newest first, and then each that signed a token which may still be good."""
    stored = connection.execute(select(signing_keys).order_by(signing_keys.c.created_at.desc())).all()
    recent = [older for newer, older in pairwise(stored) if newer.created_at > time.time() - LONGEST_TOKEN_SECONDS]
    return [ECKey.import_key(each.jwk) for each in (*stored[:1], *recent)]


def add_key(connection: Connection, *, revoke: bool = False) -> str:
    """With `revoke`, the tokens that the other keys signed stop being good."""
    kept = [] if revoke else [key.kid for key in load_keys(connection)]
    connection.execute(delete(signing_keys).where(signing_keys.c.kid.not_in(kept)))
    key = ECKey.generate_key("P-256", {"use": "sig", "alg": ALGORITHM}, auto_kid=True)
    connection.execute(insert(signing_keys).values(kid=key.kid, jwk=key.as_dict(private=True), created_at=time.time()))
    return str(key.kid)
