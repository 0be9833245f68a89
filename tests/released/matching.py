"""What it means for today's document to keep a sample's promises."""

# Any value of the same type will do. A list's items need only have the fields and types of its first.
PROSE = {"summary", "detail", "notes", "message", "error", "crashed", "why", "unexpected", "diff"}
MACHINE = {"machine", "python", "installed", "bytes", "own_bytes", "freed_bytes", "last_used"}
EFFORT = {"cost", "flaky", "downloaded_bytes", "seconds", "behaviour"}
LOOSE = PROSE | MACHINE | EFFORT
# Lists that may gain items, and the field that identifies one.
OPEN_LISTS = {"entries": "name"}


def differences(sample, today, loose=LOOSE, where="", exact=True):
    """A line for each field of the sample that is missing today, or has another type or value."""
    if sample is None and not exact:
        return
    if _type(sample) != _type(today):
        yield f"{where} was {sample!r}, and is now {today!r}"
    elif isinstance(sample, dict):
        for key in _promised(sample):
            if key not in today:
                yield f"{where}.{key} is missing"
                continue
            value = today[key]
            if name := OPEN_LISTS.get(key):
                by_name = {item[name]: item for item in value}
                value = [by_name.get(item[name]) for item in sample[key]]
            yield from differences(sample[key], value, loose, f"{where}.{key}", exact and key not in loose)
    elif isinstance(sample, list):
        if (exact and len(sample) != len(today)) or (sample and not today and not where.endswith(".notes")):
            yield f"{where} had {len(sample)} items, and now has {len(today)}"
        pairs = (
            zip(sample, today, strict=False) if exact else [(old, new) for old in sample[:1] for new in today]
        )
        for number, (old, new) in enumerate(pairs):
            yield from differences(old, new, loose, f"{where}[{number}]", exact)
    elif exact and sample != today:
        yield f"{where} was {sample!r}, and is now {today!r}"


def _type(value):
    return float if type(value) is int else type(value)  # JSON has one kind of number.


def _promised(fields):
    # The fixes cannot be imported on a made-up torch, and how that fails is no promise.
    if fields.get("implementation") == "fixed" and "ImportError" in str(fields):
        return fields.keys() & {"name", "check", "implementation", "device", "size"}
    return fields
