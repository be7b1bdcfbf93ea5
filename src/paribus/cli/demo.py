"""A tour on data that comes with scikit-learn."""

from pathlib import Path

import click
from sklearn.datasets import load_diabetes
from sklearn.ensemble import GradientBoostingRegressor

import paribus as pb
from paribus.storage import save_figure


def write_demo(folder: str) -> None:
    home = Path(folder).expanduser().absolute()
    home.mkdir(parents=True, exist_ok=True)
    X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    model = GradientBoostingRegressor(
        n_estimators=150, learning_rate=0.03, min_samples_leaf=10, random_state=0
    )
    model.fit(X, y)
    click.echo(f"Fitted gradient boosting to the progress of diabetes in {len(X)} patients.")
    figures = {
        "partial-dependence": lambda: pb.partial_dependence(
            model, X, ["bmi", "s5", "bp", ("bmi", "bp")]
        ).plot(),
        "ice": lambda: pb.ice(model, X, "bmi").plot(centered=True, color_by="s5"),
        "ale": lambda: pb.ale(model, X, ["bmi", "s5", "bp"]).plot(),
        "shap": lambda: pb.shap_dependence(model, X).plot(),
        "interactions": lambda: pb.h_statistic(model, X).plot(),
        "importance": lambda: pb.permutation_importance(model, X, y).plot(),
    }
    for name, draw in figures.items():
        save_figure(draw(), home / f"{name}.png")
        click.echo(f"Wrote {home / name}.png")
    pb.report(model, X, y, title="Progress of diabetes").save(home / "report.html")
    click.echo(f"Wrote {home / 'report.html'}\nOpen the report in a browser.")
