"""A slider over steps, each with a picture and its numbers. It carries its own style and script, for notebooks.

What the steps share is drawn once. Each step adds only a transparent layer, which is quick to draw and small to store.
"""

from collections.abc import Callable, Iterable, Sequence
from html import escape
from importlib.resources import files
from io import BytesIO
from zlib import Z_RLE

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont
from PIL import Image, ImageDraw, ImageFont

from refimpl.reporting.page import image_html

LABEL_HEIGHT = 40  # pixels
FRAME_MILLISECONDS = 600


def layers(figure: Figure, panels: Sequence[Axes], draw: Callable[[int], None], steps: Iterable[int]) -> list[bytes]:
    """PNG files: the figure as it stands, and then only what `draw` adds to the panels for each step."""
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    renderer, images = canvas.get_renderer(), [_png(canvas)]
    fixed = {artist for axes in panels for artist in axes.get_children()}
    for step in steps:
        draw(step)
        renderer.clear()
        added = [artist for axes in panels for artist in axes.get_children() if artist not in fixed]
        for artist in sorted(added, key=lambda artist: artist.get_zorder()):
            artist.draw(renderer)
            artist.remove()
        images.append(_png(canvas))
    return images


def slider_html(description: str, images: Sequence[bytes], labels: Sequence[str], numbers: Sequence[str]) -> str:
    """From the `layers`, and for each step a label and some HTML. Without scripts, the first step shows."""
    style, script = ((files(__package__) / f"slider.{kind}").read_text(encoding="utf-8") for kind in ("css", "js"))
    hidden = ["", *[" hidden"] * (len(labels) - 1)]
    pictures = "".join(
        f'<div class="layer"{hide}>{image_html(image, label)}</div>'
        for hide, image, label in zip(hidden, images[1:], labels, strict=True)
    )
    steps = "\n".join(
        f'<div class="step" data-label="{escape(label)}"{hide}>{html}</div>'
        for hide, label, html in zip(hidden, labels, numbers, strict=True)
    )
    return (
        f'<div class="refimpl-slider"><style>\n{style}</style>\n<div class="controls">'
        '<button type="button" data-move="-1">Back</button>'
        f'<input type="range" min="0" max="{len(labels) - 1}" value="0" autocomplete="off" aria-label="Step" '
        f'aria-valuetext="{escape(labels[0])}"><button type="button" data-move="1">Next</button>'
        f"<output>{escape(labels[0])}</output></div>\n"
        f'<div class="picture">{image_html(images[0], description)}{pictures}</div>\n{steps}\n'
        f"<script>\n{script}</script></div>"
    )


def animation(images: Sequence[bytes], labels: Sequence[str]) -> bytes:
    """The same `layers` as an animated GIF, with each step's label above its picture."""
    background, *steps = (Image.open(BytesIO(image)) for image in images)
    font, frames = ImageFont.truetype(findfont("DejaVu Sans"), LABEL_HEIGHT // 2), []
    for step, label in zip(steps, labels, strict=True):
        frame = Image.new("RGB", (background.width, LABEL_HEIGHT + background.height), "white")
        frame.paste(Image.alpha_composite(background, step), (0, LABEL_HEIGHT))
        ImageDraw.Draw(frame).text((frame.width / 2, LABEL_HEIGHT / 2), label, "black", font, anchor="mm")
        frames.append(frame)
    durations = [FRAME_MILLISECONDS] * (len(frames) - 1) + [4 * FRAME_MILLISECONDS]  # it rests on the last
    frames[0].save(buffer := BytesIO(), "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0)
    return buffer.getvalue()


def _png(canvas: FigureCanvasAgg) -> bytes:
    """A layer is mostly empty, so run lengths pack it as tightly as the default does, in half the time."""
    Image.fromarray(np.asarray(canvas.buffer_rgba())).save(buffer := BytesIO(), "PNG", compress_type=Z_RLE)
    return buffer.getvalue()
