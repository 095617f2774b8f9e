"""The file that holds a saved program. docs/kernel-files.md describes it.

The source comes first, under a checksum of its own, so that it outlives damage to the binary.
"""

from __future__ import annotations

import base64
import hashlib
import json
import logging
import struct
from typing import Any

from clraw._core.recipe import SAVED_MAGIC, Binary, Part, Recipe
from clraw._core.source import MAX_NBYTES, Source, refusal

VERSION = 1

_HEADER = struct.Struct("<8sI")  # the magic and the version
_SECTION = struct.Struct("<Q32s")  # the length and the SHA-256 of the JSON that follows


def pack(recipe: Recipe) -> bytes:
    source = _section(
        name=recipe.name,
        language=recipe.language,
        parts=[part._asdict() | {"source": part.source.to_data()} for part in recipe.parts],
        options=recipe.options,
        is_linked=recipe.is_linked,
        spirv=_text(recipe.spirv),
    )
    data = _HEADER.pack(SAVED_MAGIC, VERSION) + source
    if binary := recipe.binary:
        blobs = list(map(_text, binary.blobs))
        data += _section(target=binary.target, blobs=blobs, notes=binary.notes, of=_digest(source))
    if len(data) > MAX_NBYTES:
        raise ValueError(f"a saved program holds up to {MAX_NBYTES} bytes, and this is {len(data)}")
    return data


def unpack(data: bytes, name: str) -> Recipe:
    _, version = _HEADER.unpack_from(data.ljust(_HEADER.size, b"\0"))
    if version > VERSION:
        message = f"the program was saved in format {version}, and this clraw reads up to {VERSION}"
        raise refusal(name, 0, f"{message}: upgrade clraw, unless the file is damaged")
    fields, end = _read_section(data, _HEADER.size)
    if not (version and fields):
        raise refusal(name, 0, "the saved program is cut short or damaged: save it again")
    parts = (Part(**it | {"source": Source.from_data(it["source"])}) for it in fields["parts"])
    recipe = Recipe(**fields)._replace(parts=tuple(parts), spirv=base64.b64decode(fields["spirv"]))
    fields, _ = _read_section(data, end)
    if fields.get("of") == _digest(data[_HEADER.size : end]):
        blobs = tuple(map(base64.b64decode, fields["blobs"]))
        return recipe._replace(binary=Binary(fields["target"], blobs, fields["notes"]))
    if end < len(data):
        logging.getLogger("clraw").info("the binary in %s is cut short or damaged", name)
    return recipe


def _section(**fields: object) -> bytes:
    body = json.dumps(fields, separators=(",", ":")).encode()
    return _SECTION.pack(len(body), hashlib.sha256(body).digest()) + body


def _read_section(data: bytes, at: int) -> tuple[dict[str, Any], int]:
    """The fields of a section, or none if it is damaged, and where it ends."""
    start = at + _SECTION.size
    nbytes, checksum = _SECTION.unpack(data[at:start].ljust(_SECTION.size, b"\0"))
    body = data[start : start + nbytes]
    is_whole = len(body) == nbytes and hashlib.sha256(body).digest() == checksum
    return json.loads(body) if is_whole else {}, start + nbytes


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _text(data: bytes) -> str:
    return base64.b64encode(data).decode()
