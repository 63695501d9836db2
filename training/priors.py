"""Fits the built-in recipes' priors on the tuning sets of the test bench.

    FEWVOX_TEST_DATA=... FEWVOX_CORPORA=... python training/priors.py CACHE_FOLDER [PRIOR...]

Each prior names and accepts as many owners as it can, in galleries of 1, 4 and most of a set's
speakers, while no set passes too many strangers. The scores are kept in the folder.
`clip_deviation`, `half_seconds` and `voice_gap` are read off the scores, and are not searched.
"""

import sys
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import tomli_w
from scipy import optimize

import fewvox
import fewvox_plugins
from fewvox import Background, Band, Corpus, Recogniser
from fewvox.core.state import dump_state, load_state
from fewvox.decisions.calibration import Calibration, Prior, Trials, at
from fewvox.decisions.impostor_trials import Condition, ImpostorTrials, trials_of, voice_seconds
from fewvox.decisions.prior import fingerprints
from fewvox.decisions.rates import IDENTIFY_FALSE_ALARMS, VERIFY_FALSE_ALARMS
from fewvox_plugins.scorers.fusion import levelled

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/benchmarks"))
import bench

PRIORS = Path(fewvox_plugins.__file__).with_name("priors")
ALLOWED, ALLOWED_IN_ROOMS = 1.9, 1.7
"""The most that any set may pass strangers, as a multiple of the rate asked. A recipe that hears
the room needs more to spare, since a few rooms say little about the rest."""
PENALTY, ROUNDS = 0.6, 12
GALLERIES = {1: 28, 4: 16}
LEADERS = {"voice-neural": "campplus"}
"""For each ranking fusion, the prior of its leading branch alone."""
Ranges = dict[str, tuple[float, float]]
RANGES: Ranges = {"pair_deviation": (0.05, 0.18)}
ROOM_RANGES: Ranges = {
    "room_slope": (0.5, 1.8),
    "room_offset": (-0.4, 0.2),
    "room_noise": (0, 0.25),
}
OWNER_RANGES: Ranges = {"separation": (1, 6), "noise_loss": (0, 0.8)}


class Gallery(NamedTuple):
    """Some of a set's speakers. A stranger's test has the owner −1."""

    tests: Trials
    owners: np.ndarray
    probes: Trials
    probe_owners: np.ndarray
    rooms: np.ndarray

    def of(self, speakers: np.ndarray) -> Gallery:
        places = np.full(len(self.rooms) + 1, -1)
        places[speakers] = np.arange(len(speakers))
        own = places[self.probe_owners] >= 0

        def cut(trials: Trials, rows: Any) -> Trials:
            sides = trials.clip_seconds[rows], trials.snr_db[rows], trials.voice_seconds[speakers]
            return Trials(trials.scores[rows][:, speakers], *sides)

        tests, probes = cut(self.tests, slice(None)), cut(self.probes, own)
        owners = places[self.owners], places[self.probe_owners[own]]
        return Gallery(tests, owners[0], probes, owners[1], self.rooms[speakers])

    def levelled_on(self, leader: Gallery) -> Gallery:
        """What a ranking fusion would have scored with only these speakers enrolled."""

        def level(own: Trials, led: Trials) -> Trials:
            scores = levelled(own.scores, led.scores, np.isfinite(own.scores))
            return replace(own, scores=np.asarray(scores))

        tests, probes = level(self.tests, leader.tests), level(self.probes, leader.probes)
        return self._replace(tests=tests, probes=probes)

    def calibration(self, prior: Prior) -> Calibration:
        return Calibration.fit(prior, self.probes, self.probe_owners)

    def rates(self, prior: Prior) -> tuple[float, float, float, float]:
        """Strangers named and false claims accepted, over the rates asked; then owners named and
        true claims accepted."""
        scores, is_owner, fitted = self.tests.scores, self.owners >= 0, self.calibration(prior)
        best = scores.argmax(1)
        bars = fitted.thresholds(self.tests, self.rooms, IDENTIFY_FALSE_ALARMS, among_all=True)
        named = at(scores > bars, best)
        accepted = scores > fitted.thresholds(self.tests, self.rooms, VERIFY_FALSE_ALARMS)
        return (
            named[~is_owner].mean() / IDENTIFY_FALSE_ALARMS,
            accepted[~is_owner].mean() / VERIFY_FALSE_ALARMS,
            (named & (best == self.owners)).sum() / max(is_owner.sum(), 1),
            at(accepted[is_owner], self.owners[is_owner]).sum() / max(is_owner.sum(), 1),
        )


def score_set(name: str, files: dict[str, dict], cache: Path) -> None:
    """Adds to the set's file the trials of each prior, or None if the set does not suit it."""
    found = load_state((cache / name).read_bytes()) if (cache / name).exists() else {}
    if not (files := {prior: file for prior, file in files.items() if prior not in found}):
        return
    clips, found = bench.TUNING[name](), found | dict.fromkeys(files)
    tests, takes = Corpus(clips.tests), Corpus(clips.enrolment)
    band = Band(clips.enrolment[0].sample_rate == fewvox.TELEPHONE_RATE)
    condition, probes = Condition(band, clips.has_texts), None
    for prior, file in files.items():
        recipe = fewvox.load_recipe(file["recipe"], file.get("settings"))
        if recipe.text_dependent != clips.has_texts:
            continue
        takes.use(recipe.detector).analyse(recipe.features)
        spoken = takes.subset(takes.canonical_order())
        recogniser = Recogniser.train(recipe, spoken)
        source, speakers = ImpostorTrials(recogniser, spoken), recogniser.speakers
        source.corpora = probes = probes or source.corpora  # The recipes share their features.
        levels = source.rooms(condition, speakers) if file["wide"].get("room_slope") else {}
        probed, probe_owners = source.probe_trials(condition)
        probes, scores = source.corpora, recogniser.score(tests)
        found[prior] = (
            int(band),
            vars(trials_of(tests, scores, voice_seconds(recogniser))),
            np.array([[*speakers, c.speaker].index(c.speaker) for c in tests.clips]),
            vars(probed),
            probe_owners,
            np.array([-np.inf if levels.get(s) is None else levels[s] for s in speakers]),
        )
    (cache / name).write_bytes(dump_state(found))


def galleries(prior: str, band: Band, cache: Path) -> Iterator[tuple[str, list[Gallery]]]:
    """For each set and size, random galleries."""
    random = np.random.default_rng(0)
    for name in bench.TUNING:
        found = load_state((cache / name).read_bytes()).get(prior)
        if found and found[0] == band:
            _, tests, owners, probes, probe_owners, rooms = found
            whole = Gallery(Trials(**tests), owners, Trials(**probes), probe_owners, rooms)
            for size, count in (GALLERIES | {len(rooms) * 2 // 3: 3}).items():
                # Dealt from shuffled packs, so that every speaker counts alike.
                packs = (random.permutation(len(rooms))[len(rooms) % size :] for _ in range(count))
                groups = np.hstack(list(packs)).reshape(-1, size)[:count]
                yield f"{name}, {size}", [whole.of(group) for group in groups]


def cases_of(prior: str, band: Band, cache: Path) -> dict[str, list[Gallery]]:
    cases = dict(galleries(prior, band, cache))
    for case, leaders in galleries(LEADERS[prior], band, cache) if prior in LEADERS else ():
        cases[case] = list(map(Gallery.levelled_on, cases[case], leaders, strict=True))
    return cases


def search(prior: Prior, ranges: Ranges, loss: Callable[[Prior], float], rounds: int) -> Prior:
    """Differential evolution over those fields, since the rates are steps in each."""

    def tried(values: np.ndarray) -> Prior:
        return msgspec.structs.replace(
            prior, **dict(zip(ranges, values.round(3).tolist(), strict=True))
        )

    low, high = np.transpose(list(ranges.values()))
    best = optimize.differential_evolution(
        lambda values: loss(tried(values)),
        list(ranges.values()),
        x0=np.clip([getattr(prior, name) for name in ranges], low + 1e-6, high - 1e-6),
        popsize=4,
        maxiter=rounds,
        tol=0,
        polish=False,
        rng=0,
    )
    return tried(best.x)


def fit(prior: Prior, cases: dict[str, list[Gallery]]) -> Prior:
    def rates(tried: Prior) -> np.ndarray:
        return np.array([np.mean([g.rates(tried) for g in own], 0) for own in cases.values()])

    def missed_owners(tried: Prior) -> float:
        found, allowed = rates(tried), ALLOWED_IN_ROOMS if prior.room_slope else ALLOWED
        return PENALTY * max(found[:, :2].max() - allowed, 0) - found[:, 2:].mean()

    means = [
        np.ma.masked_invalid(g.tests.scores[g.owners < 0]).mean()
        for own in cases.values()
        for g in own[:1]
    ]
    # Where a shared room is allowed for, its high scores must not also raise the mean.
    highest = min(means) + 0.1 if prior.room_slope else max(means) + 0.05
    ranges = RANGES | {"mean": (min(means), highest)}
    prior = search(prior, ranges | (ROOM_RANGES if prior.room_slope else {}), missed_owners, ROUNDS)
    small = [g for own in cases.values() for g in own if len(g.rooms) <= max(GALLERIES)]
    fitted = [(gallery, gallery.calibration(prior)) for gallery in small]

    def cllr(tried: Prior) -> float:
        targets, impostors = [], []
        for gallery, calibration in fitted:
            calibration = msgspec.structs.replace(calibration, prior=tried)
            ratios = calibration.log_ratios(gallery.tests, gallery.rooms)
            is_target = gallery.owners[:, None] == np.arange(len(gallery.rooms))
            targets.append(ratios[is_target & np.isfinite(ratios)])
            impostors.append(ratios[~is_target & np.isfinite(ratios)])
        costs = np.logaddexp(0, -np.hstack(targets)), np.logaddexp(0, np.hstack(impostors))
        return float(sum(cost.mean() for cost in costs) / (2 * np.log(2)))

    prior = search(prior, OWNER_RANGES, cllr, ROUNDS // 2)
    for case, found in zip(cases, rates(prior), strict=True):
        print(
            f"  {case:30} strangers ×{found[0]:.1f}, claims ×{found[1]:.1f}, owners {found[2]:.0%}"
        )
    print(f"  {prior}, Cllr {cllr(prior):.2f}", flush=True)
    return prior


def main(cache: Path, names: list[str]) -> None:
    files = {path.stem: tomllib.loads(path.read_text()) for path in sorted(PRIORS.glob("*.toml"))}
    cache.mkdir(exist_ok=True)
    names = names or list(files)
    scored = {each: files[each] for name in names for each in (name, LEADERS.get(name, name))}
    for name in bench.TUNING:
        score_set(name, scored, cache)
    for name in names:
        file = files[name]
        recipe = fewvox.load_recipe(file["recipe"], file.get("settings"))
        background, hashes = Background.shipped_with(recipe) or Background(), set()
        for band in Band:
            print(name, key := band.name.lower())
            prior = fit(msgspec.convert(file[key], Prior), cases_of(name, band, cache))
            fields = msgspec.structs.asdict(prior).items()
            file[key] = {field: value for field, value in fields if value or field == "mean"}
            hashes |= fingerprints(recipe, background, band)
        file["fingerprints"] = sorted(hashes | set(file.get("fingerprints", ())))
        (PRIORS / f"{name}.toml").write_text(tomli_w.dumps(file))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
