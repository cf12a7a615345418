"""The sign-in that `locum login` leaves in the home folder. It holds a refresh token, and never an access token."""

from pathlib import Path

from pydantic import Field, ValidationError

from locum.contract.base import Frozen
from locum.contract.errors import Unauthenticated, Unavailable
from locum.contract.oauth import CLI_CLIENT
from locum.estate.home import Home
from locum.estate.hosts import is_loopback
from locum.estate.registration import Frontage
from locum.service.http import Client, RequestError, trust
from locum.service.refusals import refusal

_FILE = "login.json"


class SignIn(Frozen):
    estate: Frontage
    user: str
    refresh_token: str = Field(repr=False)
    ca: Path | None = None

    @property
    def issuer(self) -> str:
        return self.estate.services["identity"]

    def save(self, home: Home) -> None:
        home.keep(_FILE, self.model_dump_json(indent=2))


def stored(home: Home) -> SignIn | None:
    try:
        return SignIn.model_validate_json((home.path / _FILE).read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except ValidationError:
        raise Unauthenticated(f"{home.path / _FILE} is damaged; run `locum login` again.") from None


def client_for(url: str, ca: Path | None) -> Client:
    return Client(verify=trust((ca,) if ca else ()), trust_env=not is_loopback(url), timeout=30)


def refreshed(home: Home, http: Client, audience: str) -> tuple[str, int]:
    """A token and its life. Commands take turns, since a refresh token that is used twice ends its sign-in."""
    with home.locked("login.lock"):
        if (current := stored(home)) is None:
            raise Unauthenticated("You are signed out; run `locum login`.")
        form = {"grant_type": "refresh_token", "refresh_token": current.refresh_token, "client_id": CLI_CLIENT}
        try:
            response = http.post(f"{current.issuer}/token", data=form | {"audience": audience})
        except RequestError:
            raise unreachable("identity") from None
        if not response.is_success:
            ended = Unauthenticated(f"Your sign-in has ended; run `locum login {current.issuer}`, or `locum logout`.")
            raise ended if (error := refusal(response)).code == "invalid_grant" else error
        tokens = response.json()
        current.model_copy(update={"refresh_token": tokens["refresh_token"]}).save(home)
    return tokens["access_token"], tokens["expires_in"]


def out_of_reach(url: str, error: RequestError) -> Unavailable:
    advice = " If its certificate is your company's own, pass --ca FILE." if "CERTIFICATE" in str(error) else ""
    return Unavailable(f"{url} cannot be reached.{advice}")


def unreachable(service: str) -> Unavailable:
    return Unavailable(f"{service} does not answer; see `locum status`.")
