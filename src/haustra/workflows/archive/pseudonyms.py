"""Random names in place of file names, which often hold a patient's."""

import secrets
from collections.abc import Sequence
from pathlib import Path

from haustra.errors import HaustraError
from haustra.storage.tables import read_table, write_table

COLUMNS = {"pseudonym": (), "path": ()}


def pseudonyms_for(paths: Sequence[Path], key: Path) -> dict[Path, str]:
    """A path keeps the pseudonym that the key file has for it. New ones are saved before any is used."""
    known = {}
    for row in read_table(key, COLUMNS) if key.exists() else ():
        if not row.text("pseudonym").replace("-", "").replace("_", "").isalnum():
            raise row.error("a pseudonym may hold only letters, digits, - and _.")
        known[row.text("path")] = row.text("pseudonym")
    if len(set(known.values())) < len(known):
        raise HaustraError(f"{key}: two paths have one pseudonym. Give each its own.")
    places = {path: str(path.resolve()).encode(errors="backslashreplace").decode() for path in paths}
    if new := [place for place in dict.fromkeys(places.values()) if place not in known]:
        known |= {place: f"r-{secrets.token_hex(6)}" for place in new}
        write_table(key, list(COLUMNS), ((name, place) for place, name in known.items()))
        key.chmod(0o600)
    return {path: known[place] for path, place in places.items()}
