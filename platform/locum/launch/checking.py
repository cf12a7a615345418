"""Check an estate against the code that it names, before anything runs."""

from locum.contract.errors import InvalidEstate
from locum.estate.document import read_document
from locum.estate.model import EstateFile
from locum.estate.soundness import playbook_faults
from locum.launch.apps import named_app
from locum.specialist.specialist import Specialist


def estate_faults(file: EstateFile) -> list[InvalidEstate]:
    hosted = {name: named_app(file, name, Specialist) for name, entry in file.estate.agents.items() if entry.app}
    skills = {f"{agent}.{name}": skill.schema for agent, each in hosted.items() for name, skill in each.skills.items()}
    document = read_document(file.path)
    return [document.error(*fault) for fault in playbook_faults(file.estate, skills)]
