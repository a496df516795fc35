"""The manual's tables of the leaderboard."""

import pandas as pd

from sources import PAPERS_ESTIMATOR, markdown, mean, measured, method, ranking, score, signed, where

_TASKS = {
    "concealed": "kmnist_concealed_concealed-0_shown-1",
    "denial": "fashion-mnist_concealed_concealed-0_shown-3_denial-0.1",
    "augmented": "kmnist_complementary_known-1+2+3_augmented-0",
    "noise": "fashion-mnist_complementary_known-1+2+3_augmented-0_noise-0.2",
    "ten classes": "kmnist_complementary",
}
_IN_WORDS = {
    "concealed": "concealed labels",
    "denial": "concealed labels, some of them untruthful",
    "augmented": "complementary labels, with an augmented class",
    "noise": "the same, with noisy labels",
    "ten classes": "complementary labels for ten known classes",
}


def _by_task(name: str) -> dict[str, pd.DataFrame]:
    rows = measured(name)
    return {short: where(rows, task=task) for short, task in _TASKS.items()}


def _verdicts(rows: pd.DataFrame) -> pd.DataFrame:
    """The campaign's own comparisons on the task of these rows, by method."""
    found = where(measured("leaderboard-comparisons"), task=rows["task"].iloc[0], metric="accuracy")
    return found[found["method"] != "supervised"].set_index("method")


def _best(rows: pd.DataFrame) -> str:
    return _verdicts(rows)["best"].iloc[0]


def _first_look(rows: pd.DataFrame, name: str) -> float:
    """A method's mean over the five repeats that every method has."""
    return mean(where(rows[rows["repeat"].astype(int) < 5], method=name))


def leaderboard() -> str:
    def raced(rows: pd.DataFrame) -> str:
        bold = _verdicts(rows)["bold"].get(rows["method"].iloc[0]) == "true"
        return (f"**{score(rows)}**" if bold else score(rows)) + f" ({len(rows)})" * (len(rows) > 5)

    return ranking(_by_task("leaderboard"), raced)


def winners() -> str:
    lines = []
    for task, rows in _by_task("leaderboard").items():
        best, others = _best(rows), _verdicts(rows).drop(_best(rows))
        out = f"{(others['bold'] != 'true').sum()} of {len(others)}"
        lines.append(
            [
                _IN_WORDS[task],
                method(best),
                *(f"{mean(where(rows, method=one)):.1f}" for one in (best, "supervised")),
                out,
            ]
        )
    return markdown(["task", "best method", "accuracy (%)", "with true labels", "rivals ruled out"], lines, words=2)


def leads() -> str:
    lines = []
    for (task, recipe), plain in zip(
        _by_task("leaderboard").items(), _by_task("leaderboard-adadelta").values(), strict=True
    ):
        best, paper = _best(recipe), PAPERS_ESTIMATOR[recipe["setting"].iloc[0]]
        start, end = _first_look(plain, paper), _first_look(recipe, best)
        estimator = [_first_look(rows, best) - _first_look(rows, paper) for rows in (plain, recipe)]
        training = [end - start - gain for gain in estimator]
        behind = signed(end - _first_look(recipe, "supervised"), 1)
        shares = [f"{signed(first, 1)} ({signed(second, 1)})" for first, second in (estimator, training)]
        lines.append([task, method(best), behind, f"{start:.1f}", signed(end - start, 1), *shares])
    header = ["task", "best method", "against `supervised`", "paper's estimator, Adadelta", "lead over it"]
    return markdown([*header, "from the estimator", "from training"], lines, words=2)
