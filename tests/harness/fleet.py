"""The bank as it is deployed: two replicas of each service behind a reverse proxy, each with its own database role."""

import os
import subprocess
from contextlib import ExitStack, closing, contextmanager, suppress

from harness.approvals import bank_file
from harness.command import locum
from harness.forks import Fork
from harness.needs import ROOT, encoder
from harness.postgres import postgres
from harness.servers import listens, program, valkey
from harness.waiting import eventually
from locum.estate.file import load_estate
from locum.estate.home import Home, RunningService
from locum.launch.layout import Layout
from locum.service.http import RequestError
from locum.testing import EstateClient, free_ports

SERVICES = ("console", "identity", "gateway", "assistant", "teller", "assessor", "vault")
PUBLIC = "https://bank.invalid"
"""It leads nowhere, so a service that took the public way to another would fail."""
REPLICAS = [(name, number) for name in SERVICES for number in (0, 1)]


class Fleet:
    def __init__(self, folder, database, environment):
        self.folder, self.database, self.port = folder, database, free_ports()
        self.estate = None
        self._processes = {}
        self._environment = os.environ | environment | {"PYTHONPATH": str(ROOT / "tests")}
        self._environment["LOCUM_SERVICE_URL"] = f"http://127.0.0.1:{self.port}/{{service}}"
        self._environment["LOCUM_PUBLIC_URL"] = f"{PUBLIC}/{{service}}"

    def port_of(self, name, number):
        return self.port + 1 + REPLICAS.index((name, number))

    def url(self, name, number):
        """One replica, past the proxy."""
        return f"http://127.0.0.1:{self.port_of(name, number)}/{name}"

    def secrets(self, name):
        return dict(line.split("=", 1) for line in (self.folder / f"secrets/{name}.env").read_text().splitlines())

    def start(self, name, number):
        command = ["locum", "serve", name, "--listen", f"127.0.0.1:{self.port_of(name, number)}", "--home", "/dev/null"]
        with (self.folder / f"{name}-{number}.log").open("ab") as log:
            self._processes[name, number] = Fork(
                *command, cwd=self.folder, env=self._environment | self.secrets(name), stderr=log
            )

    def process(self, name, number):
        return self._processes[name, number]

    def kill(self, name, number):
        self._processes[name, number].kill()
        self._processes[name, number].wait()

    def status(self, name, number, path="/readyz"):
        assert self._processes[name, number].poll() is None, self.log(name, number)
        with suppress(RequestError):
            return self.estate.http.get(self.url(name, number) + path).status_code

    def wait(self, path="/readyz"):
        for replica in REPLICAS:
            eventually(lambda replica=replica: self.status(*replica, path) == 200, 180)

    def log(self, name, number):
        return (self.folder / f"{name}-{number}.log").read_text()

    def close(self):
        for replica in self._processes:
            self.kill(*replica)


@contextmanager
def proxy(fleet):
    upstreams = "".join(
        f"upstream {name} {{ {''.join(f'server 127.0.0.1:{fleet.port_of(name, n)} max_fails=0; ' for n in (0, 1))} }}\n"
        for name in SERVICES
    )
    locations = "".join(f"location /{name}/ {{ proxy_pass http://{name}; }}\n" for name in SERVICES)
    scratch = "".join(f"{kind}_temp_path tmp;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (fleet.folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid nginx.pid; events {{}}\nhttp {{ access_log off; {scratch}\n{upstreams}"
        f"server {{ listen 127.0.0.1:{fleet.port}; proxy_http_version 1.1; proxy_buffering off; "
        f"client_body_buffer_size 1m; proxy_set_header Host $http_host;\n{locations} }} }}"
    )
    with subprocess.Popen([program("nginx"), "-p", fleet.folder, "-c", "nginx.conf", "-e", "nginx.log"]) as process:
        try:
            eventually(lambda: listens(fleet.port))
            yield
        finally:
            process.kill()


@contextmanager
def deployed(folder, change, environment):
    """Its replicas are left waiting for empty databases, whose server is down."""
    encoder()
    with ExitStack() as stack:
        database, (limits, _) = stack.enter_context(postgres(durable=True)), stack.enter_context(valkey(folder))

        def for_production(estate):
            estate["gateway"] = {
                "limits_url": limits,
                "limits": {"daily": {"per": "user", "every": "day", "requests": 10**6}},
            }
            change(estate)

        file = bank_file(folder, for_production)
        done = locum("provision", "secrets", "--server", database.server, cwd=folder)
        assert done.returncode == 0, done.stderr
        database.run_script(folder / "secrets/databases.sql")
        database.stop()
        fleet, home = stack.enter_context(closing(Fleet(folder, database, environment))), Home.at(folder / "client")
        for name in SERVICES:  # Two at a time, so as not to starve the other tests.
            for number in (0, 1):
                fleet.start(name, number)
            eventually(lambda name=name: listens(fleet.port_of(name, 1)), 120)
        stack.enter_context(proxy(fleet))
        # A home folder that points the client commands at the proxy.
        stack.enter_context(home.claimed())
        home.keep("secret", fleet.secrets("identity")["LOCUM_ROOT_SECRET"])
        urls = {name: f"http://127.0.0.1:{fleet.port}/{name}" for name in SERVICES}
        services = {name: RunningService(url=url, local_url=url, pid=None) for name, url in urls.items()}
        home.publish(Layout(load_estate(file), home, 1).record({}).model_copy(update={"services": services}))
        fleet.estate = stack.enter_context(closing(EstateClient(home.path)))
        yield fleet
