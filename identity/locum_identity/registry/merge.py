"""How the file and the API share an entry: for each setting, the later change stands. Pure."""

from locum.contract.base import JsonObject


def with_file_changes(
    current: JsonObject | None, before: JsonObject | None, after: JsonObject | None
) -> JsonObject | None:
    """Apply to `current` what differs between the file as it was and as it is. None stands for no entry."""
    if before == after:
        return current
    if after is None or (current is None and before is not None):
        return None  # An edit in the file does not bring back what an admin has removed.
    return _merged(current or {}, before or {}, after)


def _merged(current: JsonObject, before: JsonObject, after: JsonObject) -> JsonObject:
    merged = dict(current)
    for name in {**before, **after}:
        mine, old, new = current.get(name), before.get(name), after.get(name)
        if old == new:
            continue
        if mine != old and all(isinstance(each, list | None) for each in (mine, old, new)):
            kept = [item for item in mine or () if item in (new or ()) or item not in (old or ())]
            new = [*kept, *(item for item in new or () if item not in (old or ()) and item not in kept)]
        elif mine != old and all(isinstance(each, dict | None) for each in (mine, old, new)):
            new = _merged(mine or {}, old or {}, new or {}) or None
        merged[name] = new
    return {name: value for name, value in merged.items() if value is not None}


def patched(settings: JsonObject, patch: JsonObject) -> JsonObject:
    """RFC 7396: a null puts a setting back to its default."""
    result = dict(settings)
    for name, value in patch.items():
        inner = result.get(name)
        result[name] = patched(inner if isinstance(inner, dict) else {}, value) if isinstance(value, dict) else value
    return {name: value for name, value in result.items() if value is not None}
