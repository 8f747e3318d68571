"""The studies' tables, as the page and the terminal show them. Scores are in percent."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from masc.document import Table, percent, points
from masc.files import read_toml
from masc.probes.function_vectors.analysis import NAMES
from masc.probes.function_vectors.results import EmotionResult, LanguagePair, PairTaskResult, Prompting, Ranking, Spread
from masc.stats.paired import Gain


def task_tables(result: PairTaskResult) -> dict[str, Table]:
    accuracy = [
        [
            score.condition,
            _listed(score.layers),
            f"{score.correct}/{result.tested}",
            f"{100 * score.accuracy:.1f} ({100 * score.interval[0]:.1f} to {100 * score.interval[1]:.1f})",
            percent(score.whole_answer),
            f"{score.shortfall.p:.2g}" if score.shortfall else "",
        ]
        for score in result.scores
    ]
    return {
        "accuracy": Table(
            ["Condition", "Layers", "Right", "First token", "Whole answer", "p against vector"], accuracy
        ),
        "gains": Table(
            ["The vector against", "Points"],
            [["no vector", _gain(result.over_none)], ["random heads, mean", _gain(result.over_random_heads)]],
        ),
        "heads": _heads(result.ranking, result.heads),
        "samples": Table(
            ["Input", "Answer", "No vector", "Random heads", "Vector"],
            [[s.input, s.answer, *map(repr, (s.none, s.random_heads, s.vector))] for s in result.samples],
            prose=True,
        ),
    }


def emotion_tables(result: EmotionResult) -> dict[str, Table]:
    codes = result.languages
    cosines = {(cosine.first, cosine.second): cosine for cosine in result.cosines}
    few_shot = _cells(result, "few_shot")
    return {
        **{f"{prompting}_summary": _summary(result, prompting) for prompting in NAMES},
        **{prompting: _sources_by_targets(result, prompting) for prompting in NAMES},
        "few_shot_baseline": Table(
            ["Demonstrations", *codes], [*_matrix(codes, "{}", lambda pair: percent(few_shot[pair].none))]
        ),
        "demonstration_counts": _demonstration_counts(result),
        "cosines": Table(
            ["Cosine", *codes],
            [
                *_matrix(codes, "{}", lambda pair: _spread(cosines[pair].vector, 1, 3)),
                *_matrix(codes, "{}, random heads", lambda pair: _spread(cosines[pair].random_heads, 1, 3)),
            ],
        ),
        "errors": Table(
            ["Change in", "True positives", "False positives", "True negatives", "False negatives"],
            [[row.emotion, *(f"{value:+.1f}" for name, value in row if name != "emotion")] for row in result.errors],
        ),
        "samples": Table(
            ["Language", "Text", "Labels", "No vector", "Random heads", "Vector"],
            [
                [s.language, s.text, ", ".join(s.emotions) or "none", *map(repr, (s.none, s.random_heads, s.vector))]
                for s in result.samples
            ],
            prose=True,
        ),
        "sizes": _sizes(result),
        "heads": _heads(result.ranking, result.heads),
    }


def _summary(result: EmotionResult, prompting: Prompting) -> Table:
    published = read_toml(Path(__file__).with_name("published.toml"))[prompting]
    header = ["Target", "Source", "No vector", "Random heads", "Vector", "Over none", "Over random", "Over shuffled"]
    rows = []
    for row in (summary for summary in result.summaries if summary.prompting == prompting):
        theirs = (model.get(row.sources, {}).get(row.target) for model in published.values())
        rows.append(
            [
                row.target or "all",
                row.sources,
                *map(percent, (row.none, row.random_heads, row.vector)),
                *map(_gain, (row.over_none, row.over_random_heads, row.over_shuffled)),
                *("{:.1f} → {:.1f}".format(*entry) if entry else "" for entry in theirs),
            ]
        )
    return Table([*header, *(f"Published, {model}" for model in published)], rows)


def _sources_by_targets(result: EmotionResult, prompting: Prompting) -> Table:
    codes, cells = result.languages, _cells(result, prompting)
    rows = [
        ["no vector", *(percent(cells[code, code].none) for code in codes)],
        *_matrix(codes, "{}", lambda pair: _spread(cells[pair].vector)),
        *_matrix(codes, "{}, random heads", lambda pair: _spread(cells[pair].random_heads)),
    ]
    return Table(["Vector", *codes], rows)


def _demonstration_counts(result: EmotionResult) -> Table:
    codes, cells = result.languages, {(cell.source, cell.target): cell for cell in result.demonstration_counts}
    rows = _matrix(codes, "{}", lambda pair: _spread(cells[pair].vector))
    counts = (_listed(cells[code, code].demonstrations) for code in codes)
    return Table(["Vector", *codes, "Demonstrations"], [[*row, last] for row, last in zip(rows, counts, strict=True)])


def _sizes(result: EmotionResult) -> Table:
    cells, rows = [_cells(result, prompting) for prompting in NAMES], []
    for size in result.sizes:
        own = [by_pair[size.language, size.language] for by_pair in cells]
        rows.append(
            [
                size.language,
                str(len(size.emotions)),
                *("n/a" if count is None else f"{count:,}" for count in (size.train, size.dev, size.test)),
                *(f"{cell.texts:,}" + (f" ({cell.unscored:,} too long)" if cell.unscored else "") for cell in own),
            ]
        )
    scored = [f"Scored, {name.lower()}" for name in NAMES.values()]
    return Table(["Language", "Emotions", "Train", "Dev", "Test", *scored], rows)


def _heads(ranking: Ranking, count: int) -> Table:
    rows = [[str(head.layer), str(head.head), f"{head.aie:.4f}"] for head in ranking.heads[:count]]
    return Table(["Layer", "Head", "AIE"], rows)


def _cells(result: EmotionResult, prompting: Prompting) -> dict[tuple[str, str], LanguagePair]:
    return {(cell.source, cell.target): cell for cell in result.cells if cell.prompting == prompting}


def _matrix(codes: Sequence[str], label: str, entry: Callable[[tuple[str, str]], str]) -> Iterator[list[str]]:
    return ([label.format(source), *(entry((source, target)) for target in codes)] for source in codes)


def _spread(spread: Spread, scale: int = 100, digits: int = 1) -> str:
    return " ± ".join(f"{scale * value:.{digits}f}" for value in (spread.mean, spread.deviation) if value is not None)


def _gain(gain: Gain) -> str:
    return points(gain.delta, gain.interval)


def _listed(layers: Sequence[int]) -> str:
    return ", ".join(map(str, layers))
