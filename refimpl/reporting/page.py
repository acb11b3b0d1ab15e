"""Self-contained HTML pages. Everything that goes in is escaped, so users' text stays text."""

from base64 import b64encode
from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files

from matplotlib.figure import Figure

from refimpl.reporting.plots import use_stand_ins
from refimpl.reporting.style import png, svg
from refimpl.reporting.text import cell_text


class Page:
    """A page, built from top to bottom."""

    def __init__(self, title: str) -> None:
        self.title = title
        self.parts = [f"<h1>{escape(title)}</h1>"]
        self.images: dict[str, bytes] = {}  # the PNG of each figure that was given a name
        self.drawings: dict[str, bytes] = {}  # the SVG of each figure that was given a `drawing` name
        self.findings: list[str] = []  # the callouts
        self.source = ""  # whose data: the title of each later figure that has none, since it may be seen alone
        self.caveat = ""  # begins each later caption

    def heading(self, text: str, level: int = 2) -> None:
        self.parts.append(f"<h{level}>{escape(text)}</h{level}>")

    def paragraph(self, text: str) -> None:
        self.parts.append(f"<p>{escape(text)}</p>")

    def callout(self, text: str) -> None:
        self.findings.append(text)
        self.parts.append(f'<p class="callout">{escape(text)}</p>')

    def bullets(self, items: Iterable[str]) -> None:
        self.parts.append(f"<ul>{_each('li', items)}</ul>")

    def table(self, header: Sequence[str], rows: Iterable[Sequence[object]], caption: str = "") -> None:
        self.parts.append(table_html(header, rows, self.caveat + caption))

    def figure(self, figure: Figure, caption: str, name: str = "", drawing: str = "") -> None:
        if self.source and not figure.get_suptitle():
            figure.suptitle(self.source, fontweight="bold")
        caption = f"{self.caveat}{caption} {use_stand_ins(figure)}".strip()
        image = png(figure)
        if name:
            self.images[name] = image
        if drawing:
            self.drawings[drawing] = svg(figure)
        self.parts.append(f"<figure>{image_html(image, caption)}<figcaption>{escape(caption)}</figcaption></figure>")

    def html(self) -> str:
        style = (files(__package__) / "page.css").read_text(encoding="utf-8")
        return (
            '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
            f"<title>{escape(self.title)}</title>\n<style>\n{style}</style></head>\n<body>\n"
            + "\n".join(self.parts)
            + "\n</body></html>\n"
        )


def table_html(header: Sequence[str], rows: Iterable[Sequence[object]], caption: str = "") -> str:
    body = "".join(f"<tr>{_each('td', row)}</tr>" for row in rows)
    note = f'<p class="caption">{escape(caption)}</p>' if caption else ""
    head = f"<thead><tr>{_each('th', header)}</tr></thead>"
    return f'<div class="table"><table>{head}<tbody>{body}</tbody></table></div>{note}'


def image_html(image: bytes, description: str) -> str:
    return f'<img alt="{escape(description)}" src="data:image/png;base64,{b64encode(image).decode()}">'


def _each(tag: str, values: Iterable[object]) -> str:
    return "".join(f"<{tag}>{escape(cell_text(value))}</{tag}>" for value in values).replace(" ± ", "&nbsp;±&nbsp;")
