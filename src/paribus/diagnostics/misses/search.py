"""The search for segments in which predictions miss the observations by more than chance.

Every segment is tested, and so are all rows together. The clearest miss is set aside or, if it is a shift
throughout, taken out, and the search repeats on what is left. One chance of a false alarm covers all tests.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from paribus.diagnostics.misses.residuals import Outcomes, Residuals
from paribus.diagnostics.misses.segments import Scan, Segment, SegmentKind
from paribus.diagnostics.strata import FEWEST_ROWS
from paribus.diagnostics.totals import Totals

# The sum of all tests' chances of a false alarm. Tests of different columns overlap and their scores are
# cautious, so a right model raises an alarm about half as often.
FALSE_ALARM = 0.06

# How that chance is shared out.
_FOR_SHIFT = 0.03
_FOR_KINDS = {
    SegmentKind.LEVEL: 0.12,
    SegmentKind.END: 0.08,
    SegmentKind.STRETCH: 0.35,
    SegmentKind.CORNER: 0.2,
    SegmentKind.BOX: 0.25,
}
_FOR_NEIGHBOURS = 0.3  # on top, and spent only once a stretch has been found
_MOST_MISSES = 16
_LARGEST_SHARE = 0.8  # of the rows: a larger segment is no more than a shift
_MOST_BESIDE_A_SHIFT = 0.4  # the same, where all rows together are clearly off
_LARGEST_CONTRAST = 0.55  # once a shift is taken out, a larger segment is the mirror image of the rest
# Lower scores suffice to confirm what has been found: a shift outside a segment, and a miss in its means.
_CONFIRMS_SHIFT, _CONFIRMS_MISS = 1.5, 2.0
_SCREEN = 2.5  # a rough score under this cannot pass any threshold
_SHORTLIST = 40  # of each scan's segments, by each of two rough scores
_HEADROOM = 1.3  # the full score's square can pass the rough one's, where counts fall short
_PAIR_DISCOUNT = 0.85  # on a pair's evidence, so that one column is preferred where it tells nearly as much


@dataclass(frozen=True)
class Gap:
    """The mean prediction and the observed mean of some rows.

    Attributes
    ----------
    predicted, observed : float
        Weighted means.
    score : float
        How far the observations lie above the predictions, as a standard normal score.
    clear : bool
        Whether that is beyond chance, allowing for the whole search.
    """

    predicted: float
    observed: float
    score: float
    clear: bool


@dataclass(frozen=True)
class Miss:
    """A segment whose observations differ clearly from what is expected of it.

    Attributes
    ----------
    segment : Segment
    predicted, observed : float
        Weighted means over all its rows.
    expected : float
        The mean prediction once any shift throughout is allowed for.
    """

    segment: Segment
    predicted: float
    observed: float
    expected: float


@dataclass(frozen=True)
class Verdict:
    """What the search found for one output.

    Attributes
    ----------
    overall : Gap
        Of all rows.
    shifted : bool
        Whether the predictions are off in one direction throughout, and not only in the misses.
    misses : tuple of Miss
        The clearest first.
    elsewhere : Gap or None
        Of the rows in no miss, if they are clearly off too and `shifted` does not say so.
    """

    overall: Gap
    shifted: bool
    misses: tuple[Miss, ...]
    elsewhere: Gap | None


@dataclass(frozen=True, eq=False)
class _Found:
    segment: Segment
    rows: np.ndarray  # whether each is in it
    direction: float  # 1 if the observations lie above the predictions, or -1
    evidence: float = 0.0  # the square of its score, less that of its threshold


def search(outcomes: Outcomes, scans: Sequence[Scan], *, false_alarm: float = FALSE_ALARM) -> Verdict:
    """Find the misses of one output among the segments of these scans."""
    return _Search(outcomes, scans, false_alarm).run()


def _threshold(chance: np.ndarray | float) -> np.ndarray:
    return np.asarray(-special.ndtri(chance / 2))


class _Search:
    def __init__(self, outcomes: Outcomes, scans: Sequence[Scan], false_alarm: float) -> None:
        self.outcomes, self.scans, self.false_alarm = outcomes, scans, false_alarm
        self.shift_threshold = float(_threshold(false_alarm * _FOR_SHIFT))
        # Bonferroni's rule with weights: a segment's chance is its priority times that of its kind.
        priority_sums = sum((scan.priority_sums for scan in scans), np.zeros(len(SegmentKind)))
        shares = np.array([_FOR_KINDS[kind] for kind in SegmentKind]) * (priority_sums > 0)
        for_segments = false_alarm * (1 - _FOR_SHIFT)
        self.chances = for_segments * shares / np.maximum(shares.sum() * priority_sums, 1e-300)
        self.everything = np.ones(len(outcomes.weights), bool)
        self.found: list[_Found] = []
        self.overall = self._gap_of(self.everything)

    def run(self) -> Verdict:
        outcomes, remaining, shifting = self.outcomes, self.everything, False
        while len(self.found) < _MOST_MISSES and remaining.any():
            expected = outcomes.shifted(remaining) if shifting else outcomes.predicted
            residuals = outcomes.residuals(expected, remaining)
            clearest = self._clearest(residuals, shifting)
            is_shift = not shifting and self._is_shift(residuals, remaining, clearest)
            del residuals  # twelve numbers a row, which need not be held twice
            if is_shift:
                shifting = True
            elif clearest is None or self._is_rounding(expected, clearest.rows & remaining):
                break
            else:
                self.found.append(clearest)
                remaining = remaining & ~clearest.rows
        if shifting:
            self.found = [self._or_its_complement(one) for one in self.found]
        return self._verdict(self._outside(self.found))

    def _outside(self, found: Sequence[_Found]) -> np.ndarray:
        return np.asarray(~np.any([~self.everything, *(one.rows for one in found)], axis=0))

    def _or_its_complement(self, found: _Found) -> _Found:
        """Where most rows are off, a shift takes that out, and it is the sound ones that then stand out."""
        own = found.rows & self._outside([other for other in self.found if other is not found])
        if found.direction * self.overall.score > 0 or not own.any() or self._gap_of(own).clear:
            return found
        complement = self._describing(~found.rows)
        if complement is None:
            return found
        return _Found(segment=complement, rows=~found.rows, direction=-found.direction)

    def _is_shift(self, residuals: Residuals, remaining: np.ndarray, clearest: _Found | None) -> bool:
        """Whether the remaining rows are off together, and not just because the clearest segment is."""
        score = residuals.score(remaining)
        # Setting aside misses in one direction leaves those in the other, which are no shift.
        if min(abs(score), self.overall.score * np.sign(score)) <= self.shift_threshold:
            return False
        if clearest is None or clearest.evidence < score**2 - self.shift_threshold**2:
            return True
        if clearest.rows[remaining].mean() > _MOST_BESIDE_A_SHIFT:
            return True
        return bool(residuals.score(remaining & ~clearest.rows) * np.sign(score) > _CONFIRMS_SHIFT)

    def _is_rounding(self, expected: np.ndarray, rows: np.ndarray) -> bool:
        return abs(self.outcomes.mean(self.outcomes.observed - expected, rows)) <= self.outcomes.rounding

    def _clearest(self, residuals: Residuals, shifting: bool) -> _Found | None:
        """The segment that passes its threshold by most, among the rows that `residuals` still holds."""
        totals = residuals.totals
        variances, gaps = residuals.dispersion.variance(totals)[0], (totals.observed - totals.predicted)[0]
        rough, n_rows = np.array([gaps, variances, gaps**2]), totals.rows.sum()
        best, most = None, 0.0
        shortlists = [(scan, *self._shortlist(scan, rough, shifting)) for scan in self.scans]
        for scan, numbers, thresholds, bound in sorted(shortlists, key=lambda one: -one[-1]):
            if bound <= most:
                break
            part = Totals(scan.sums_of(totals.sums, numbers))
            scores = residuals.scores(part)
            if shifting:
                scores *= _allowing_for_shift(residuals.dispersion.variance(part)[0], variances.sum())
            # Most of its rows must be new, and it must leave enough others, or none.
            is_open = part.rows >= np.maximum(scan.rows[numbers] / 2, FEWEST_ROWS)
            is_open &= (part.rows <= n_rows - FEWEST_ROWS) | ((part.rows == n_rows) & (not shifting))
            evidence = np.where(is_open, scores**2 - thresholds**2, 0)
            evidence *= _PAIR_DISCOUNT if len(scan.columns) > 1 else 1
            if evidence.max() > most:
                place = evidence.argmax()
                best, most = (scan, numbers[place], np.sign(scores[place])), evidence[place]
        if best is None:
            return None
        segment, rows = best[0].segment(best[1])
        return _Found(segment=segment, rows=rows, direction=best[2], evidence=most)

    def _shortlist(
        self, scan: Scan, rough: np.ndarray, shifting: bool
    ) -> tuple[np.ndarray, np.ndarray, float]:
        """The segments worth the full test, their thresholds, and the most evidence that one can have."""
        gaps, pooled, own = scan.sums(rough)
        squares = (gaps * _allowing_for_shift(pooled, rough[1].sum()) if shifting else gaps) ** 2
        largest = _LARGEST_CONTRAST if shifting else _LARGEST_SHARE
        is_open = (scan.rows >= FEWEST_ROWS) & (scan.rows <= largest * len(self.everything))
        chances = self.chances[scan.kinds] * scan.priorities
        for found in self.found if len(scan.columns) == 1 else ():
            overlapping, touching = scan.beside(found.segment)
            is_open &= ~overlapping
            touching &= gaps * found.direction < 0
            if touching.any():  # an error is often made up for next door, and few stretches lie there
                neighbour = self.false_alarm * _FOR_NEIGHBOURS / np.sqrt(scan.tests[touching]).sum()
                chances = np.where(touching, np.maximum(chances, neighbour), chances)
        numbers = np.flatnonzero(is_open & (squares > _SCREEN**2 * np.minimum(pooled, own)))
        thresholds = _threshold(chances[numbers])
        kept, bound = [], 0.0
        for variance in (pooled[numbers], own[numbers]):
            excess = _HEADROOM * squares[numbers] / np.maximum(variance, 1e-300) - thresholds**2
            best = np.flatnonzero(excess > 0)
            if len(best) > _SHORTLIST:
                best = best[np.argpartition(-excess[best], _SHORTLIST)[:_SHORTLIST]]
            kept.append(best)
            bound = excess.max(initial=bound)
        chosen = np.union1d(*kept)
        return numbers[chosen], thresholds[chosen], bound

    def _verdict(self, remaining: np.ndarray) -> Verdict:
        outcomes, shifted = self.outcomes, self._is_throughout(remaining)
        expected = outcomes.shifted(self.everything) if shifted else outcomes.predicted
        kept = [one for one in self._joined(self.found) if self._shows_in_means(one, expected)]
        outside, elsewhere = self._outside(kept), None
        if not shifted and outside.sum() >= FEWEST_ROWS and (rest := self._gap_of(outside)).clear:
            named = self._describing(outside) if kept else None
            if named is not None:
                kept.append(_Found(segment=named, rows=outside, direction=np.sign(rest.score)))
            elif kept:
                elsewhere = rest
            else:
                shifted = True
        misses = tuple(
            Miss(
                segment=one.segment,
                predicted=outcomes.mean(outcomes.predicted, one.rows),
                observed=outcomes.mean(outcomes.observed, one.rows),
                expected=outcomes.mean(expected, one.rows),
            )
            for one in kept
        )
        return Verdict(overall=self.overall, shifted=shifted, misses=misses, elsewhere=elsewhere)

    def _is_throughout(self, remaining: np.ndarray) -> bool:
        """Whether all rows together are clearly off, and so are those that no segment holds."""
        if not self.overall.clear or not self.found:
            return self.overall.clear
        if not remaining.any():
            return False
        parts = [self._gap_of(remaining)]
        if self._describing(remaining) is not None:  # they may be the one real miss
            unshifted = self.outcomes.residuals(self.outcomes.predicted, self.everything)
            parts += [self._gap(unshifted, one.rows) for one in self.found]
        return all(gap.clear and gap.score * self.overall.score > 0 for gap in parts)

    def _shows_in_means(self, found: _Found, expected: np.ndarray) -> bool:
        """Its noisier rows, or those that it shares with a clearer miss, can cancel what it was found for."""
        weights = self.outcomes.weights[found.rows] / self.outcomes.weights[found.rows].sum()
        residuals = (self.outcomes.observed - expected)[found.rows]
        gap = weights @ residuals
        error = np.sqrt(weights**2 @ (residuals - gap) ** 2)
        return bool(gap * found.direction > max(_CONFIRMS_MISS * error, self.outcomes.rounding))

    def _gap_of(self, rows: np.ndarray) -> Gap:
        return self._gap(self.outcomes.residuals(self.outcomes.predicted, rows), rows)

    def _gap(self, residuals: Residuals, rows: np.ndarray) -> Gap:
        outcomes, score = self.outcomes, residuals.score(rows)
        predicted, observed = outcomes.mean(outcomes.predicted, rows), outcomes.mean(outcomes.observed, rows)
        clear = (
            abs(score) > self.shift_threshold and (observed - predicted) * np.sign(score) > outcomes.rounding
        )
        return Gap(predicted=predicted, observed=observed, score=score, clear=bool(clear))

    def _describing(self, rows: np.ndarray) -> Segment | None:
        """The level or stretch that holds just these rows, if there is one."""
        columns = (scan.columns[0] for scan in self.scans if len(scan.columns) == 1)
        condition = next(filter(None, (column.describing(rows) for column in columns)), None)
        return None if condition is None else Segment((condition,), int(rows.sum()))

    def _joined(self, found: Sequence[_Found]) -> list[_Found]:
        """With neighbouring stretches that miss in one direction as one."""
        joined = list(found)
        for later in range(len(joined) - 1, 0, -1):
            one = joined[later]
            for earlier, other in enumerate(joined[:later]):
                keys = {condition.key for some in (one, other) for condition in some.segment.conditions}
                rows = one.rows | other.rows
                alike = one.direction == other.direction and len(keys) == 1 and not rows.all()
                if alike and (union := self._describing(rows)) is not None:
                    joined[earlier] = _Found(segment=union, rows=rows, direction=one.direction)
                    del joined[later]
                    break
        return joined


def _allowing_for_shift(variances: np.ndarray, total: float) -> np.ndarray:
    """The factor on segments' scores: a shift was fitted to their rows too, and made their gaps smaller."""
    return np.asarray(1 / np.sqrt(1 - np.minimum(variances / (total or 1), _LARGEST_SHARE)))
