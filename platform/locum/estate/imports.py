"""Find the code that `locum.yaml` names."""

import sys
import traceback
from importlib import import_module
from pathlib import Path

from locum.contract.errors import InvalidEstate
from locum.estate.faults import suggestion
from locum.estate.model import EstateFile


def import_named(file: EstateFile, import_path: str) -> object:
    try:
        return import_from(file.path.parent, import_path)
    except InvalidEstate as error:
        raise InvalidEstate(f"{file.path}: {error.message}") from error.__cause__


def import_from(folder: Path, import_path: str) -> object:
    """The object at `package.module:name`, from the environment or from the folder."""
    module_name, _, name = import_path.partition(":")
    beside = folder / module_name.partition(".")[0]
    if (beside.is_dir() or beside.with_suffix(".py").is_file()) and str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    try:
        module = import_module(module_name)
    except Exception as error:
        raise InvalidEstate(f"{import_path} cannot be imported: {_cause(error, folder)}") from error
    if not hasattr(module, name):
        raise InvalidEstate(f"the module {module_name} has nothing named {name}{suggestion(name, vars(module)) or '.'}")
    return getattr(module, name)


def _cause(error: Exception, folder: Path) -> str:
    own = [f for f in traceback.extract_tb(error.__traceback__) if Path(f.filename).is_relative_to(folder)]
    where = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    what = error.message if isinstance(error, InvalidEstate) else f"{type(error).__name__}: {error}"
    return f"{what.rstrip('.')}{where}."
