"""The docs' examples run, and their links lead somewhere."""

import re
import subprocess
import sys

from harness.needs import ROOT
from locum.estate.load import load_estate

PAGES = [ROOT / "README.md", ROOT / "CLAUDE.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_specialist_in_the_manual_passes_its_own_test(tmp_path):
    files = re.findall(r"```\w+\n# (\S+\.\w+)\n(.*?)```", (ROOT / "docs/specialists.md").read_text(), re.DOTALL)
    for name, text in files:
        (tmp_path / name).write_text(text)
    done = subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_the_skill_in_the_readme_can_be_declared():
    [code] = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    exec(code, names := {})
    assert list(names["sales"].skills) == ["order_ready"]


def test_every_yaml_example_of_the_gateway_is_valid(tmp_path):
    examples = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/gateway.md").read_text(), re.DOTALL)
    for example in examples:
        (tmp_path / "locum.yaml").write_text(f"name: a\nagents: {{support: {{app: 'a:b'}}}}\n{example}")
        assert load_estate(tmp_path).estate.name == "a"
    assert len(examples) == 4


def test_every_link_leads_to_a_file_and_a_heading():
    def leads_somewhere(page, link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not anchor or not target.exists():
            return target.exists()
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
        return anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]

    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text())]
    assert len(links) > 10
    assert [(page.name, link) for page, link in links if not leads_somewhere(page, link)] == []
