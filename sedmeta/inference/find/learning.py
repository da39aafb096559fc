"""Learning a search from its marks, and then from what it finds around them."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from sedmeta._utils.seeds import generator
from sedmeta._utils.subsampling import evenly_spaced
from sedmeta.inference.find.analysis import FRAMES_PER_EVENT
from sedmeta.inference.find.candidates import candidates
from sedmeta.inference.find.clutter import Clutter
from sedmeta.inference.find.finder import Finder
from sedmeta.inference.find.judge import Judge, are_twins
from sedmeta.inference.find.likeness import correlations, levels, middles
from sedmeta.inference.find.material import centres, covered
from sedmeta.inference.find.network import Network, Trainer
from sedmeta.inference.find.scenes import SCENE_FRAMES, Labelled, Lesson, Scenes, Sound
from sedmeta.inference.find.survey import LIKE, TWIN, UNLIKE, Survey

ROUNDS = ((250, 6e-3), (200, 4e-3), (300, 4e-3))  # steps, and their peak rate
_SEED = 0
_MOST_FOUND = 200
_WEATHER_SCENES, _MOST_WEATHER = 400, 400
_MAYBE = 0.65  # a share of the examples' correlation with each other
_TRUSTED, _TRUSTED_DOUBT = 0.7, 0.15  # the least confidence of a further example; its most doubt
_CLEAR = 0.2  # the probability of being inside an event, under which a frame is background
_LONGEST_ECHO_SECONDS = 0.03  # ten metres further


def learn(survey: Survey) -> Finder:
    """Each round after the first also learns from the surest finds of the one before."""
    rng = generator("find", _SEED)
    network = Network.untrained(len(survey.analysis.centres), rng)
    lookalikes = survey.shapes(np.vstack([survey.lookalikes, survey.wrong]))
    finder = Finder(
        survey.search.label,
        survey.search.channels,
        survey.analysis,
        network,
        survey.templates,
        Judge.fitted(survey.vectors, lookalikes, *[lookalikes[:0]] * 3),
        _echo_frames(survey),
    )
    trainer, clutter = Trainer(network, rng), Clutter(survey.analysis, rng)
    found, clear = survey.spans[:0], _dull(survey)
    for steps, rate in ROUNDS:
        scenes = Scenes(_lesson(survey, found, clear), clutter)
        # A made-up sound that happens to look like the examples is no negative.
        likeness = correlations(levels(scenes.contrast), survey.templates).max(0)
        twins = maximum_filter1d(likeness, 9) > max(0.65, TWIN * survey.alike)
        pasted = maximum_filter1d(scenes.targets[:, 0], 7) > 0
        known = scenes.known & ~(twins & scenes.invented & ~pasted)
        trainer.train(scenes.contrast, scenes.targets, known, steps, rate)
        found, clear = _search(survey, finder)
    accepted, dismissed = map(survey.shapes, (_few(found), survey.peaks(clear & ~survey.gaps)))
    judge = Judge.fitted(survey.vectors, lookalikes, accepted, dismissed, _weather(finder, clutter))
    return replace(finder, judge=judge)


def _weather(finder: Finder, clutter: Clutter) -> np.ndarray:
    """Unit vectors of the made-up sounds that the search is most apt to report."""
    contrast = np.concatenate([clutter.weather(SCENE_FRAMES) for _ in range(_WEATHER_SCENES)])
    probabilities = finder.network(contrast)
    spans = candidates(probabilities)
    if not len(spans):
        return finder.judge.weather
    surest = np.argsort(-finder.rate(contrast, probabilities, spans), kind="stable")[:_MOST_WEATHER]
    vectors = finder.shapes(contrast, spans[surest])
    return vectors[~are_twins(vectors, finder.judge.examples)]


def _echo_frames(survey: Survey) -> float:
    """An echo comes well before the next example would."""
    spacing = np.diff(np.sort(survey.spans.mean(1)))
    longest = _LONGEST_ECHO_SECONDS / survey.analysis.frame_seconds
    return min(longest, 0.4 * float(np.median(spacing))) if len(spacing) else longest


def _dull(survey: Survey) -> np.ndarray:
    """`(frames,)`: quiet, or nothing like the examples."""
    loudness = maximum_filter1d(uniform_filter1d(survey.level.mean(1), 5), 9)
    return survey.unlike(UNLIKE) | (loudness <= np.percentile(loudness, 15))


def _search(survey: Survey, finder: Finder) -> tuple[np.ndarray, np.ndarray]:
    """The spans of further examples, and the frames `(frames,)` that are clear of any."""
    probabilities = finder.network(survey.contrast)
    spans = candidates(probabilities)
    is_sure = finder.rate(survey.contrast, probabilities, spans) > _TRUSTED
    is_like = np.array([survey.likeness[own].max() for own in middles(spans)]) > LIKE * survey.alike
    # One look-alike among the examples would bring in all of its kind.
    is_sure &= finder.judge.evidence(survey.shapes(spans))["doubt"] < _TRUSTED_DOUBT
    is_new = ~(survey.marked | survey.gaps)[centres(spans)]
    return spans[is_sure & is_like & is_new], maximum_filter1d(probabilities[:, 0], 9) < _CLEAR


def _lesson(survey: Survey, found: np.ndarray, clear: np.ndarray) -> Lesson:
    frames, examples = len(survey.contrast), survey.spans
    near_examples = covered(frames, examples, margin=1)
    sure = (survey.gaps | covered(frames, survey.wrong)) & ~near_examples
    # Were a miss that resembles the examples called background, no later round would find it.
    empty = sure | clear & survey.unlike(_MAYBE) & ~survey.marked & ~covered(frames, found, 2)
    empty[-1] = True  # a seam, so that there is always some
    material = Labelled(survey.contrast, np.zeros((frames, 2), np.float32), empty | near_examples)
    for start, stop in np.vstack([examples, found]):
        material.mark(start, stop)
    # What the marks vouch for makes up a quarter of the background, if it can.
    repeats = min(8, empty.sum() // max(1, 3 * sure.sum()))
    background = np.r_[np.flatnonzero(empty), np.tile(np.flatnonzero(sure), repeats)]
    marks = np.vstack([examples, survey.wrong[: len(examples)]])
    places = np.vstack([np.tile(marks, (max(1, len(found) // len(marks)), 1)), found])
    longest = 2 * max(survey.analysis.longest, FRAMES_PER_EVENT)
    wrong = survey.wrong[np.diff(survey.wrong)[:, 0] <= longest]
    sounds = (
        [Sound.cut(survey.contrast, *span) for span in spans.tolist()]
        for spans in (examples, _few(found), wrong)
    )
    return Lesson(material, background, places, *sounds)


def _few(spans: np.ndarray) -> np.ndarray:
    return spans[evenly_spaced(_MOST_FOUND, len(spans))]
