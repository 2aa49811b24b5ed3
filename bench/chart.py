"""Draws the ratios of throughput as bars, in SVG."""

from pathlib import Path

WIDTH, LEFT, RIGHT, TOP, ROW = 720, 120, 60, 64, 20
TITLE = "wasmill's records per CPU-second, as a multiple of the faster peer's"
STYLE = """
text { font: 13px system-ui, sans-serif; fill: #1f2328; dominant-baseline: middle }
.title { font-weight: 600 } .name { text-anchor: end } .mark { text-anchor: middle }
.page { fill: #fff } .met { fill: #2f6fde } .missed { fill: #d1622b } .mean { fill: #1f2328 }
line { stroke: #57606a; stroke-dasharray: 3 3 }
"""


def draw(path: Path, ratios: dict[str, float], mean: float, target: float) -> None:
    bars = [(name, ratio, "met" if ratio >= target else "missed") for name, ratio in ratios.items()]
    bars.append(("geometric mean", mean, "mean"))
    scale = (WIDTH - LEFT - RIGHT) / max(target, *ratios.values())
    bottom = TOP + ROW * len(bars)
    shapes = [
        f"<title>{TITLE}</title><style>{STYLE}</style>",
        '<rect class="page" width="100%" height="100%"/>',
        f'<text class="title" x="{LEFT}" y="20">{TITLE}</text>',
    ]
    for level in [1, target]:
        x = f"{LEFT + level * scale:.0f}"
        shapes.append(f'<line x1="{x}" x2="{x}" y1="{TOP - 8}" y2="{bottom}"/>')
        shapes.append(f'<text class="mark" x="{x}" y="{TOP - 18}">{level:g}&#215;</text>')
    for n, (name, ratio, kind) in enumerate(bars):
        y, width = TOP + ROW * n, round(ratio * scale)
        shapes += [
            f'<text class="name" x="{LEFT - 8}" y="{y + 8}">{name}</text>',
            f'<rect class="{kind}" x="{LEFT}" y="{y}" width="{width}" height="15"/>',
            f'<text x="{LEFT + width + 6}" y="{y + 8}">{ratio:.1f}&#215;</text>',
        ]
    size = f'width="{WIDTH}" height="{bottom + 12}" viewBox="0 0 {WIDTH} {bottom + 12}"'
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *shapes, "</svg>\n"])
    )
