"""The names of YOLO's numbered classes."""

from pathlib import Path

from haustra.errors import FileError
from haustra.storage.files import read_text

LISTS = ("classes.txt", "obj.names", "classes.names", "_darknet.labels", "_classes.txt")
SETTINGS = ("data.yaml", "dataset.yaml", "data.yml")
LEVELS_UP = 2  # From `labels/train`, or `train/labels`, to the set's own folder.


def class_names(folder: Path) -> dict[int | str, str]:
    """From the nearest file that lists them. Empty if there is none."""
    for place in (folder.absolute(), *folder.absolute().parents[:LEVELS_UP]):
        for name in (*LISTS, *SETTINGS):
            for file in (place / name, (place / name).with_suffix(Path(name).suffix.upper())):
                if file.is_file():
                    return _from_yaml(file) if name in SETTINGS else _from_list(file)
    return {}


def _from_list(file: Path) -> dict[int | str, str]:
    return dict(enumerate(filter(None, map(str.strip, read_text(file).splitlines()))))


def _from_yaml(file: Path) -> dict[int | str, str]:
    import yaml

    try:
        names = yaml.load(read_text(file), yaml.BaseLoader).get("names", [])  # It builds text and lists only.
        pairs = enumerate(names) if isinstance(names, list) else names.items()
        return {int(index): " ".join(name.split()) or str(index) for index, name in pairs}
    except (yaml.YAMLError, AttributeError, RecursionError, ValueError):
        raise FileError(
            file, "its class names cannot be read.", "Write them as `names: [adenoma, hyperplastic]`."
        ) from None
