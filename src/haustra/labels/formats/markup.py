"""XML from anyone, read safely."""

import io
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from haustra.errors import FileError
from haustra.storage.files import read_text

DEEPEST = 64  # CVAT's files nest 10 deep.


def read_xml(path: Path) -> Element:
    """The root element. Tags lose their namespace and their capitals."""
    depth = 0
    try:
        for event, element in iterparse(io.StringIO(read_text(path).strip()), ("start", "end")):
            depth += 1 if event == "start" else -1
            if depth > DEEPEST:
                raise FileError(path, "the XML is nested too deeply to be labels.", "Export it again.")
            if event == "end":
                element.tag = element.tag.rpartition("}")[2].lower()
    except DefusedXmlException:
        raise FileError(path, "it defines XML entities, which labels never do.", "Remove them.") from None
    except ParseError as error:
        raise FileError(path, f"this is not valid XML ({error}).", "Export it again.") from None
    return element


def text_of(element: Element, child: str) -> str:
    return (element.findtext(child) or "").strip()
