"""Where an estate is deployed. It comes from the environment, so that one `locum.yaml` serves everywhere."""

import os
from dataclasses import dataclass, field

from locum.contract.errors import InvalidEstate
from locum.estate.fields import base_url
from locum.estate.secrets import DATABASE_URL, find_secret

SERVICE_URL = "LOCUM_SERVICE_URL"
PUBLIC_URL = "LOCUM_PUBLIC_URL"
TRUSTED_NETWORK = "LOCUM_TRUSTED_NETWORK"


@dataclass(frozen=True)
class Placement:
    """In each URL, `{service}` stands for a service's name."""

    service_url: str | None = None
    """Where the services reach each other."""
    public_url: str | None = None
    """Where people reach the console, identity, the assistant and the gateway."""
    database_url: str | None = field(default=None, repr=False)
    """`{database}` stands for the name of the service's database."""
    trusted_network: bool = False

    @staticmethod
    def of_environment() -> "Placement":
        if (trusted := os.environ.get(TRUSTED_NETWORK, "").lower()) not in ("", "true", "false"):
            raise InvalidEstate(f"{TRUSTED_NETWORK} must be true or false.")
        return Placement(_template(SERVICE_URL), _template(PUBLIC_URL), find_secret(DATABASE_URL), trusted == "true")

    def database(self, service: str, domain: str | None = None) -> str | None:
        """`domain` is the entry under `databases` that a tool server uses."""
        url = self.database_url
        return url and url.replace("{service}", service).replace("{database}", database_name(service, domain))


def database_name(service: str, domain: str | None) -> str:
    return (f"data_{domain}" if domain else service).replace("-", "_")


def url_of(template: str | None, service: str) -> str | None:
    """A host name has no underscores."""
    return template and template.replace("{service}", service.replace("_", "-"))


def _template(variable: str) -> str | None:
    if not (given := os.environ.get(variable, "").strip()):
        return None
    try:
        base_url(given.replace("{service}", "any"))
    except ValueError as error:
        raise InvalidEstate(f"{variable}: {error}.") from None
    if "{service}" not in given:
        raise InvalidEstate(f"{variable} must hold {{service}}, as in https://{{service}}.example.com.")
    return given.rstrip("/")
