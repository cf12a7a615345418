"""`locum bootstrap`: make the first admin, by showing identity its own secret."""

from pathlib import Path

from locum.cli.output import say, say_json
from locum.cli.passwords import new_password
from locum.cli.sign_in import client_for, out_of_reach
from locum.contract.errors import LocumError, Unauthenticated
from locum.contract.oauth import BOOTSTRAP_CLIENT
from locum.estate.home import Home, derive_secret
from locum.estate.secrets import ROOT_SECRET
from locum.service.http import RequestError
from locum.service.refusals import refusal


def bootstrap(path: Path | None, name: str, url: str | None, ca: Path | None, as_json: bool) -> None:
    home = Home.at(path)
    try:
        url = (url or home.running().services["identity"].local_url).rstrip("/")
    except LocumError as error:
        raise LocumError(
            "No estate runs in the home folder; give identity's address with --url.", code=error.code
        ) from None
    credentials = (BOOTSTRAP_CLIENT, derive_secret(home.root_secret(), BOOTSTRAP_CLIENT))
    try:
        with client_for(url, ca) as http:
            response = http.post(
                f"{url}/v1/bootstrap", json={"name": name, "password": new_password()}, auth=credentials
            )
    except RequestError as error:
        raise out_of_reach(url, error) from None
    if response.status_code == Unauthenticated.status:
        raise Unauthenticated(f"That needs identity's own root secret. Set {ROOT_SECRET}, or give its --home.")
    if not response.is_success:
        raise refusal(response)
    say_json(response.json()) if as_json else say(f"{name} is the first admin, and can now run `locum login`.")
