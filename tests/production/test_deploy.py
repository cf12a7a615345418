"""What is in deploy/, checked by the programs that will read it. No container runs."""

import json
import re
import shutil
import ssl
import subprocess

import httpx
import pytest
import yaml
from joserfc.jwk import RSAKey

from harness.approvals import proposed
from harness.command import locum, locum_json
from harness.needs import ROOT
from harness.servers import listening, program
from harness.terminal import Terminal, example
from harness.waiting import eventually
from locum.estate.addresses import hosted_services
from locum.estate.file import load_estate
from locum.testing import free_ports
from locum_agents.classic_models.demo import DEMO

CHART = ROOT / "deploy/helm/locum"
ESTATE = load_estate(DEMO.estate).estate
THE_DEMO = ["--set-file", f"estate={DEMO.estate}", "--set", "allowDevelopment=true"]


def run(name, *arguments):
    return subprocess.run([program(name), *map(str, arguments)], capture_output=True, text=True)


def rendered(*options):
    done = run("helm", "template", "shop", CHART, "--kube-version", "1.34.0", *options)
    assert done.returncode == 0, done.stderr
    return [each for each in yaml.safe_load_all(done.stdout) if each]


@pytest.fixture(scope="module")
def objects():
    return rendered(*THE_DEMO)


@pytest.mark.parametrize("options", [[], THE_DEMO])
def test_the_chart_passes_lint(options):
    done = run("helm", "lint", CHART, *options, *(["--strict"] if options else []))
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ([], "Give the estate"),
        (THE_DEMO[:2], "anyone may sign in as anyone"),
        ([*THE_DEMO, "--set", "services.sails.replicas=3"], "services.sails: the estate runs no such service"),
        (["--set-literal", "estate=gateway: {limits: {a: {}}}"], "would count its own limits"),
        (["--set-literal", "estate=identity: {url: '${ID}'}"], "needs the estate's variable ID"),
        (["--set-literal", "estate=development: ${DEV:-false}", "--set", "env.DEV=true"], "anyone may sign in"),
        ([*THE_DEMO, "--set", "files.specs/api=a"], "in no folder"),
    ],
)
def test_the_chart_refuses(options, why):
    assert why in run("helm", "template", CHART, *options).stderr


def test_the_chart_fills_the_estates_variables():
    estate = "development: ${DEV:-false}\nidentity: {url: 'https://${ID}'}\nconsole: {enabled: '${WEB:-true}'}"
    found = rendered(
        "--set-literal", f"estate={estate}\ngateway: {{enabled: false}}", "--set", "env.ID=id.test,env.WEB=false"
    )
    [ingress] = (each for each in found if each["kind"] == "Ingress")
    assert [each["host"] for each in ingress["spec"]["rules"]] == ["assistant.locum.example.com", "id.test"]


def test_each_service_gets_its_own_objects_and_only_its_own_secret(objects):
    for kind in ("Deployment", "Service", "PodDisruptionBudget", "HorizontalPodAutoscaler"):
        assert {each["metadata"]["name"] for each in objects if each["kind"] == kind} == {
            f"shop-{name}" for name in hosted_services(ESTATE)
        }
    for deployment in (each for each in objects if each["kind"] == "Deployment"):
        name, [_, secret] = deployment["metadata"]["name"], deployment["spec"]["template"]["spec"]["volumes"]
        assert [each["secret"]["name"] for each in secret["projected"]["sources"]] == [name, f"{name}-tls"]


def test_the_network_lets_each_service_reach_only_what_it_needs(objects):
    policies = {
        each["metadata"]["name"].removeprefix("shop-"): each["spec"]
        for each in objects
        if each["kind"] == "NetworkPolicy"
    }

    def peers(name, direction, key):
        rules = policies[name][direction]
        assert all(rule[key] for rule in rules)
        found = [
            peer.get("podSelector", peer.get("namespaceSelector", {})).get("matchLabels", {})
            for rule in rules
            for peer in rule[key]
        ]
        return {each.get("app.kubernetes.io/component") or next(iter(each.values()), "the internet") for each in found}

    reach = {name: peers(name, "egress", "to") - {"kube-system"} for name in hosted_services(ESTATE)}
    assert reach["assistant"] == {"identity", "gateway", "state-db", *ESTATE.agents}
    assert reach["sales"] == {"identity", "gateway", "state-db", "sales-tools", "collections"}
    assert reach["identity"] >= set(ESTATE.agents)
    assert [name for name in reach if "the internet" in reach[name]] == ["gateway"]
    assert {name for name in reach if "domain-db" in reach[name]} == set(ESTATE.tool_servers)
    assert peers("sales-tools", "ingress", "from") == {"sales", "monitoring"}
    assert all(name in peers(callee, "ingress", "from") for name in reach for callee in reach[name] & set(reach))


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A client of an API server that has no nodes and no controllers."""
    folder = tmp_path_factory.mktemp("cluster")
    port, key = free_ports(), folder / "key.pem"
    key.write_bytes(RSAKey.generate_key(2048).as_pem(private=True))
    (folder / "tokens").write_text("throwaway,admin,1,system:masters\n")
    store, peer = (f"http://127.0.0.1:{port + n}" for n in (1, 2))
    etcd = {
        "data-dir": folder / "etcd",
        "listen-client-urls": store,
        "advertise-client-urls": store,
        "listen-peer-urls": peer,
    }
    api = {"etcd-servers": store, "bind-address": "127.0.0.1", "secure-port": port, "cert-dir": folder}
    api |= {"advertise-address": "192.0.2.1", "endpoint-reconciler-type": "none", "token-auth-file": folder / "tokens"}
    api |= {"service-account-key-file": key, "service-account-signing-key-file": key, "service-account-issuer": "test"}
    commands = [
        [program(name), *(f"--{k}={v}" for k, v in flags.items())]
        for name, flags in (("etcd", etcd), ("kube-apiserver", api))
    ]
    with (
        listening(port + 1, *commands[0], stderr=subprocess.DEVNULL),
        listening(port, *commands[1], stderr=subprocess.DEVNULL),
    ):
        trust = ssl.create_default_context(cafile=folder / "apiserver.crt")
        with httpx.Client(
            base_url=f"https://127.0.0.1:{port}",
            verify=trust,
            headers={"Authorization": "Bearer throwaway"},
            timeout=60,
        ) as http:
            eventually(lambda: http.get("/readyz").is_success)
            yield http


def test_a_real_api_server_accepts_what_the_chart_renders_as_restricted_pods(objects, cluster):
    other = "estate=name: other\nconsole: {enabled: false}\nidentity: {url: 'https://id.example.org'}\n"
    other += "agents: {odd_name: {app: a:b}, far: {url: 'https://far.example.org'}}\ntool_servers: {bare: {app: a:c}}"
    changed = ["--set", "trustedNetwork=true", "--set", "defaults.autoscaling.enabled=false", "--set", "env.A=1"]

    def create(namespace, each):
        base = "/api/v1" if each["apiVersion"] == "v1" else f"/apis/{each['apiVersion']}"
        plural = re.sub("ys$", "ies", each["kind"].lower() + "s").replace("sss", "sses")
        return cluster.post(f"{base}/namespaces/{namespace}/{plural}?fieldValidation=Strict", json=each)

    for namespace, found in (("demo", objects), ("other", rendered("--set-literal", other, *changed))):
        labels = {"pod-security.kubernetes.io/warn": "restricted"}
        assert cluster.post("/api/v1/namespaces", json={"metadata": {"name": namespace, "labels": labels}}).is_success
        replies = [create(namespace, each) for each in found]
        assert [
            (r.text, r.headers.get("warning")) for r in replies if r.status_code != 201 or "warning" in r.headers
        ] == []
    assert create("other", objects[0] | {"spec": {"misspelt": 1}}).status_code == 400


def test_the_docs_example_installs_the_chart_and_every_secret_that_its_pods_mount(cluster, tmp_path):
    program("kubectl"), program("helm")
    (tmp_path / "locum.yaml").write_text("name: live\nagents: {odd_name: {app: a:b}}\ntool_servers: {bare: {app: a:c}}")
    (tmp_path / "my-values.yaml").write_text("trustedNetwork: true")
    (tmp_path / "deploy").symlink_to(ROOT / "deploy")
    # Nothing here would run the migration's job.
    terminal = Terminal(tmp_path, {"helm install": "helm install --no-hooks"}, KUBECONFIG=tmp_path / "config")
    terminal.run(f"""
        locum provision secrets --server state-db
        kubectl config set-cluster test --server {cluster.base_url} --insecure-skip-tls-verify
        kubectl config set-credentials test --token throwaway
        kubectl config set-context test --cluster test --user test
        kubectl config use-context test
    """)
    terminal.run(example("docs/deployment.md", "helm install"))
    made = {each["metadata"]["name"] for each in cluster.get("/api/v1/namespaces/default/secrets").json()["items"]}
    mounted = {
        source["secret"]["name"]
        for each in cluster.get("/apis/apps/v1/namespaces/default/deployments").json()["items"]
        for volume in each["spec"]["template"]["spec"]["volumes"]
        for source in volume.get("projected", {}).get("sources", ())
    }
    assert mounted == made - {"sh.helm.release.v1.locum.v1"} >= {"locum-identity", "locum-odd-name"}


def test_the_compose_file_is_valid_and_keeps_the_assistant_from_the_data(tmp_path):
    (tmp_path / "agents").symlink_to(ROOT / "agents")
    (tmp_path / "deploy").mkdir()
    shutil.copy(ROOT / "deploy/compose.yaml", tmp_path / "deploy")
    program("docker-compose")
    instead = {"docker build": "#", "docker compose": "> config.json docker-compose", " up": " config --format json"}
    Terminal(tmp_path, instead).run(example("docs/deployment.md", "docker compose"))
    services = json.loads((tmp_path / "config.json").read_text())["services"]
    assert {name: each["command"] for name, each in services.items() if each["image"] == "locum"} == {
        name: ["serve", name] for name in hosted_services(ESTATE)
    }
    near = {name for name, each in services.items() if set(each["networks"]) & set(services["assistant"]["networks"])}
    assert near.isdisjoint({"domain-db", *ESTATE.tool_servers})
    assert [name for name, each in services.items() if "LOCUM_ROOT_SECRET" in each.get("environment", {})] == [
        "identity"
    ]


def test_provisioning_again_changes_no_line_and_says_which_differ(tmp_path):
    def provision(*options):
        said = locum_json("provision", tmp_path, "--file", DEMO.estate, "--server", "db", *options)
        return said, {each.name: each.read_text() for each in tmp_path.glob("*.env")}

    _, first = provision("--options", "sslmode=verify-full")
    first["gateway.env"] += "# Ours\nMODEL_KEY=a=b\n"
    (tmp_path / "gateway.env").write_text(first["gateway.env"])
    said, again = provision()
    assert (again, f"LOCUM_DATABASE_URL in {tmp_path / 'sales.env'}" in said["differing"]) == (first, True)
    (tmp_path / "identity.env").unlink()
    said, again = provision()
    assert ("set LOCUM_ROOT_SECRET" in said["error"]["message"], again["sales.env"]) == (True, first["sales.env"])


def test_provisioned_secrets_stay_out_of_the_repository_and_the_image(tmp_path):
    (tmp_path / "locum.yaml").write_text("name: live")
    (tmp_path / ".dockerignore").write_text(".venv")
    assert locum("provision", "secrets", "--server", "db", cwd=tmp_path).returncode == 0
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    untracked = subprocess.check_output(["git", "ls-files", "--others", "--exclude-standard"], cwd=tmp_path, text=True)
    assert untracked.split() == [".dockerignore", "locum.yaml", "secrets/.gitignore"]
    assert (tmp_path / ".dockerignore").read_text().split() == [".venv", "secrets/*.env", "secrets/databases.sql"]


def test_prometheus_loads_the_alerts_and_every_query_names_real_metrics(banks, tmp_path, account):
    bank, port, rules = banks("sqlite"), free_ports(), ROOT / "deploy/monitoring/alerts.yaml"
    proposed(bank, f"deposit 5 into {account}")
    panels = json.loads((ROOT / "deploy/monitoring/dashboard.json").read_text())["panels"]
    queries = [target["expr"].replace("$__rate_interval", "1m") for panel in panels for target in panel["targets"]]
    queries += [rule["expr"] for rule in yaml.safe_load(rules.read_text())["groups"][0]["rules"]]
    served = "".join(bank.send("GET", name, "/metrics").text for name in ("assistant", "identity", "gateway"))
    named = {re.sub("_(count|bucket)$", "", each) for each in re.findall(r"locum_\w+", " ".join(queries))}
    assert named == {each for each in re.findall(r"# TYPE (\w+)", served) if not each.endswith("_created")}

    (tmp_path / "config").write_text(f"rule_files: ['{rules}']")
    flags = {
        "config.file": tmp_path / "config",
        "storage.tsdb.path": tmp_path,
        "web.listen-address": f"127.0.0.1:{port}",
    }
    with listening(port, program("prometheus"), *(f"--{k}={v}" for k, v in flags.items()), stderr=subprocess.DEVNULL):
        url = f"http://127.0.0.1:{port}"
        eventually(lambda: bank.http.get(f"{url}/-/ready").is_success)
        assert [
            each for each in queries if not bank.http.get(f"{url}/api/v1/query", params={"query": each}).is_success
        ] == []
