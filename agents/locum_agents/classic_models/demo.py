"""What `locum demo` runs."""

from pathlib import Path

from locum.launch.plugins import Demo
from locum_agents.classic_models.data.store import load

DEMO = Demo(
    estate=Path(__file__).with_name("locum.yaml"),
    evals=Path(__file__).with_name("evals.yaml"),
    question="can we ship order 10248?",
    database="company",
    load=load,
)
