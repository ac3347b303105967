"""The README's chart."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

OURS, THEIRS = "#2f6f5e", "#a9b0b8"


def draw_chart(bars: Mapping[int, Mapping[str, float]], forwarder: float, path: Path) -> None:
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "palate"}):
        figure = Figure((9, 2.4), layout="constrained")
        panels = figure.subplots(1, len(bars), sharex=True, sharey=True)
        for panel, (size, rates) in zip(panels, bars.items(), strict=True):
            shown = {**rates, "Stock Faust, only forwarding": forwarder}
            names = sorted(shown, key=lambda name: name.startswith("Palate"))
            colours = [OURS if name.startswith("Palate") else THEIRS for name in names]
            drawn = panel.barh(names, [shown[name] for name in names], color=colours)
            panel.bar_label(drawn, fmt="{:,.0f}", padding=3)
            panel.set(
                title=f"{size:,} items", xlabel="Lists per CPU-second", xticks=[], xmargin=0.2
            )
            panel.spines[["top", "right", "bottom"]].set_visible(False)
        figure.savefig(path, metadata={"Date": None, "Creator": None})
