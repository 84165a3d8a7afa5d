"""The search as a pure function: measurements in, the next round or the findings out."""

import math
import random
from collections.abc import Mapping, Sequence

from clusterhub.search.alone import REPEATS
from clusterhub.search.evidence import Evidence
from clusterhub.search.findings import report
from clusterhub.search.model import NETWORK, Measured, Round, Survey, Team
from clusterhub.search.noise import FAILED, logarithm
from clusterhub.search.pairing import Pairing
from clusterhub.search.picture import Picture
from clusterhub.search.report import Report

FEWEST_PAIR_ROUNDS = 2
ROUNDS_TO_ACCUSE = 4
MOST_PAIR_ROUNDS = 5

_FEWEST_PAIRS = 8
# Readings that scatter more than this may be two levels that have not been told apart yet.
_STEADY_SPREAD = 0.06
_STRAYS_THAT_MAY_BE_GROUPS = 5


def plan(survey: Survey, history: Sequence[Measured], lost: Mapping[str, str] | None = None) -> Round | Report:
    """What to do after these rounds. `lost` gives the reason for each node that can no longer be measured."""
    picture = Picture(survey, history, lost or {})
    shuffler = random.Random(f"{survey.seed}/{len(history)}")
    return _alone(picture) or _pairs(picture, shuffler) or _groups(picture, shuffler) or report(picture)


def conclude(survey: Survey, history: Sequence[Measured], lost: Mapping[str, str], why: str) -> Report:
    """What can be said of a search that had to stop early."""
    return report(Picture(survey, history, lost), cut_short=why)


def _alone(picture: Picture) -> Round | None:
    done = picture.rounds["alone"]
    if not picture.present or done >= REPEATS or picture.rounds["pairs"]:
        return None
    paths = [path for path, evidence in picture.alone.items() if not done or evidence.unconfirmed]
    # Every node again, not only the low ones: it takes no longer, and it keeps the comparison fair.
    return Round("alone", {path: [(node,) for node in picture.present] for path in paths}) if paths else None


def _pairs(picture: Picture, shuffler: random.Random) -> Round | None:
    if len(picture.paired) < 2 or picture.rounds["groups"] or not _needs_more_pairs(picture):
        return None
    teams = Pairing(picture, shuffler).pairs()
    on_rails = {
        path: _on_rail(evidence, teams, shuffler) for path, evidence in picture.pairs.items() if path != NETWORK
    }
    return Round("pairs", {NETWORK: teams} | {path: chosen for path, chosen in on_rails.items() if chosen})


def _on_rail(evidence: Evidence, teams: list[Team], shuffler: random.Random) -> list[Team]:
    """Rails make most of a search's launches, so a sample of the cleared pairs stands in for the rest."""
    unsettled = evidence.doubtful | evidence.accused
    if not unsettled:
        return []
    if evidence.group_of or evidence.strays.common:
        return teams
    sample = set(shuffler.sample(teams, min(len(teams), max(_FEWEST_PAIRS, len(teams) // 8))))
    return [team for team in teams if team in sample or not unsettled.isdisjoint(team)]


def _needs_more_pairs(picture: Picture) -> bool:
    done, network = picture.rounds["pairs"], picture.pairs[NETWORK]
    if done < _fewest_rounds(picture):
        return True
    if done >= MOST_PAIR_ROUNDS:
        return False
    if network.group_of or (network.strays.count >= _STRAYS_THAT_MAY_BE_GROUPS and network.strays.rate > 0.15):
        return True
    if done >= ROUNDS_TO_ACCUSE:
        return any(map(_needs_another_partner, picture.pairs.values())) or _needs_another_meeting(picture)
    unsettled = any(evidence.doubtful or evidence.accused for evidence in picture.pairs.values())
    # Readings that are all under the expected figure may all have crossed the same weak link.
    unsettled |= NETWORK in picture.evenly_slow
    # Two nodes behind one weak uplink show first as two strays, and many small groups as the odd fast pair.
    unsettled |= network.strays.count > 1 or network.faster_pairs > 0
    return unsettled or network.level.spread > _STEADY_SPREAD or _just_went_low(picture)


def _fewest_rounds(picture: Picture) -> int:
    """The few pairs of a small cluster can all be slow alike. Without an expected figure, only more pairs show it."""
    count = len(picture.paired)
    if count > 3 and NETWORK in picture.survey.references:
        return FEWEST_PAIR_ROUNDS
    return max(FEWEST_PAIR_ROUNDS, math.ceil(min(_FEWEST_PAIRS, math.comb(count, 2)) / (count // 2)))


def _needs_another_partner(evidence: Evidence) -> bool:
    """The last round is for nodes that have had too few sound partners, or whose partners are noisy."""
    for node in evidence.doubtful | evidence.accused:
        telling = evidence.telling(node)
        too_few = not (node in evidence.able or node in evidence.accused) and len(telling) < evidence.partners_needed
        failing = FAILED in telling.values()
        if too_few or ((failing or evidence.strays.common) and not evidence.beyond_doubt(node)):
            return True
    return evidence.are_many(evidence.accused)


def _needs_another_meeting(picture: Picture) -> bool:
    """Slow nodes alone, up to a fifth of the cluster, are promised four rounds. Anything else may have the last."""
    for path, uplinks in picture.uplinks.items():
        evidence = picture.pairs[path]
        for suspect, mates in uplinks.in_question.items():
            only_slow_nodes = evidence.able.isdisjoint(mates) and uplinks.suspects[suspect].shore != FAILED
            if not only_slow_nodes or evidence.strays.common or 5 * len(uplinks.suspects) > len(picture.paired):
                return True
    return False


def _just_went_low(picture: Picture) -> bool:
    """A link that breaks during the search looks like a stray until it is tried again."""
    level = picture.pairs[NETWORK].level
    latest = {node: reading for reading in picture.readings[NETWORK] for node in reading.nodes}
    return any(
        logarithm(latest[node].gb_s) < level.centre - level.clear_drop for node in picture.paired if node in latest
    )


def _groups(picture: Picture, shuffler: random.Random) -> Round | None:
    if not picture.survey.full_test_low or picture.explains_a_low_test:
        return None
    teams = picture.scaling.next_teams(shuffler)
    return Round("groups", {NETWORK: teams}) if teams else None
