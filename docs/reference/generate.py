"""Writes the reference pages from the code: `python docs/reference/generate.py`."""

from pathlib import Path

from generator import api, commands, settings

NOTE = "<!-- Written by generate.py from the code. -->"


def pages() -> dict[str, str]:
    """Each page's text, by file name."""
    return {
        name: "\n\n".join([NOTE, *filter(None, page.paragraphs())]) + "\n"
        for name, page in {"commands.md": commands, "settings.md": settings, "api.md": api}.items()
    }


if __name__ == "__main__":
    for file_name, text in pages().items():
        Path(__file__).with_name(file_name).write_text(text, encoding="utf-8")
