"""Output that is either whole and current, or absent."""

import re
import uuid
from pathlib import Path


def write_atomically(path: Path, content: str | bytes) -> None:
    """Replace `path` in one step, creating its folder. Text is UTF-8, newlines as given."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}.tmp")
    try:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def remove_outdated(folder: Path, stems: tuple[str, ...], current: set[str]) -> None:
    """Remove tables and figures named by these patterns; one left over would pass for current."""
    ours = re.compile(rf"({'|'.join(stems)})\.(csv|md|tex|png|pdf)")
    for path in list(folder.iterdir()):
        if ours.fullmatch(path.name) and path.stem not in current:
            path.unlink(missing_ok=True)
