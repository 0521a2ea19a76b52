"""The box plots and line profiles of an evaluation: one panel for each insert."""

from collections.abc import Callable
from math import ceil
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from models.density.evaluation import Evaluation, Scores
from models.density.scoring import InsertScore

_PANELS_ACROSS = 5


def draw_evaluation(evaluation: Evaluation, folder: Path) -> list[Path]:
    return [
        _draw(scores, panel, folder / f"{group}-{kind}.png")
        for group, scores in evaluation.groups.items()
        for kind, panel in (("boxes", _boxes), ("profiles", _profiles))
    ]


def _draw(scores: Scores, panel: Callable[[Axes, dict[str, InsertScore]], None], path: Path) -> Path:
    inserts = list(zip(*scores.values(), strict=True))
    rows = ceil(len(inserts) / _PANELS_ACROSS)
    figure = Figure(figsize=(3.6 * _PANELS_ACROSS, 3.2 * rows + 0.4), layout="constrained")
    for number, by_model in enumerate(inserts, start=1):
        axes, first = figure.add_subplot(rows, _PANELS_ACROSS, number), by_model[0]
        panel(axes, dict(zip(scores, by_model, strict=True)))
        axes.axhline(first.true_g_cm3, color="black", linestyle="--", linewidth=1, label="truth")
        axes.set_title(
            f"{first.insert.material.name}\n{Path(first.phantom).name}", fontsize=10, parse_math=False
        )
    figure.supylabel("Density (g/cm3)")
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=len(scores) + 1
    )
    figure.savefig(path, dpi=90)
    return path


def _boxes(axes: Axes, scores: dict[str, InsertScore]) -> None:
    axes.boxplot([score.densities_g_cm3 for score in scores.values()], showfliers=False)
    axes.set_xticks(range(1, len(scores) + 1), list(scores), rotation=35, ha="right")


def _profiles(axes: Axes, scores: dict[str, InsertScore]) -> None:
    for model, score in scores.items():
        axes.plot(*score.profile, label=model, linewidth=1)
    axes.set_xlabel("From the centre (mm)")
