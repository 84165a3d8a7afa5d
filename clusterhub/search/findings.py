"""Draws the conclusion of a search."""

from clusterhub.nccl.wording import bandwidth_text
from clusterhub.search.model import GPUS, NETWORK
from clusterhub.search.picture import Picture
from clusterhub.search.report import Finding, Report, Unsettled, Verdict
from clusterhub.search.wording import NOISY_SPREAD, Wording, listed

_UNHEALTHY_STRAY_RATE = 0.12


def report(picture: Picture, cut_short: str = "") -> Report:
    """`cut_short` says why the search ended before its planner did. Nothing is called healthy then."""
    nodes, words = picture.survey.nodes, Wording(picture)
    accused = picture.slow_alone.union(*(evidence.accused for evidence in picture.pairs.values()))
    unclear = {node for evidence in picture.alone.values() for node in evidence.confirmed | evidence.unconfirmed}
    if len(picture.paired) > 1:
        unclear = unclear.union(*(evidence.doubtful for evidence in picture.pairs.values()))
    mostly_bad = 2 * len(accused | unclear) > len(picture.present)
    if mostly_bad and not _named_despite_majority(picture):
        accused, unclear = set(picture.slow_alone), unclear | accused

    unclear |= picture.maybe_behind_an_uplink.keys()
    accused -= picture.maybe_behind_an_uplink.keys()

    untested = {node: reason for node, reason in picture.lost.items() if node not in accused}
    for node in picture.present:
        if node not in accused and (reason := _why_untested(picture, node)):
            untested[node] = reason
    # A slow reading can be noise, and corrupted data cannot.
    corrupted = {node for team in picture.corrupted if accused.isdisjoint(team) for node in team}
    unclear = (unclear | corrupted) - accused - untested.keys()

    result = Report(
        rounds=picture.rounds["pairs"] + picture.rounds["groups"],
        findings=[words.node(node) for node in nodes if node in accused] + _fabric(picture, words),
        good_nodes=[node for node in nodes if not (node in accused or node in unclear or node in untested)],
        bad_nodes=[node for node in nodes if node in accused],
        undecided=[Unsettled(node=node, reason=words.doubt(node)) for node in nodes if node in unclear],
        untested=[Unsettled(node=node, reason=untested[node]) for node in nodes if node in untested],
        usual_gb_s={str(path): round(level.gb_s, 4) for path, level in picture.levels.items()},
        notes=words.notes(),
    )
    result.verdict, result.summary = _conclude(picture, result, words, cut_short)
    if corrupted:
        where = f"Wrong values arrived among {listed([node for node in nodes if node in corrupted])}."
        result.summary = f"{'Inconclusive.' if result.verdict == 'inconclusive' else result.summary} {where}"
    if result.untested:
        result.summary += f" Not tested to the end: {listed([each.node for each in result.untested])}."
    return result


def _named_despite_majority(picture: Picture) -> bool:
    """Many nodes can each have one slow rail while every rail still has a healthy majority to compare with."""
    rails = [evidence for path, evidence in picture.pairs.items() if path != NETWORK]
    return bool(rails) and all(2 * len(evidence.cleared) >= len(picture.paired) > 0 for evidence in rails)


def _why_untested(picture: Picture, node: str) -> str:
    if len(picture.survey.nodes) > 1 and not picture.pairs[NETWORK].offsets[node]:
        return "It was never measured with a partner."
    if not picture.readings[NETWORK] and not any(node in evidence.readings for evidence in picture.alone.values()):
        return "It has no partner, and nothing to measure by itself."
    return ""


def _fabric(picture: Picture, words: Wording) -> list[Finding]:
    divided = [path for path, evidence in picture.pairs.items() if evidence.divided]
    findings = [words.groups(divided)] if divided else []
    findings += map(words.slow_rail, picture.slow_rails)
    if picture.scaling.low_from:
        findings.append(words.congestion(picture.scaling.low_from))
    return findings


def _conclude(picture: Picture, result: Report, words: Wording, cut_short: str) -> tuple[Verdict, str]:
    undecided = listed([each.node for each in result.undecided])
    evenly_slow = " ".join(map(words.shortfall, picture.evenly_slow[:1]))
    uplink = words.either_slow_or_uplink()
    if result.findings:
        rest = f"The rest are slow too. {evenly_slow}" if evenly_slow else ""
        doubt = f"Neither cleared nor named: {undecided}." if undecided else ""
        return "faults_found", " ".join(filter(None, [_headline(result), rest, doubt, uplink, cut_short]))
    if cut_short:
        return "inconclusive", f"Inconclusive. {cut_short}"
    if not picture.levels or (len(picture.paired) > 1 and NETWORK not in picture.levels):
        return (
            "inconclusive",
            f"Inconclusive: nothing could be measured between the nodes. {words.commonest_error()}".strip(),
        )
    if len(picture.paired) == 2 and (undecided or NETWORK in picture.evenly_slow):
        why = "with only two nodes, either of them or the link between them may be the cause."
        return "inconclusive", f"Inconclusive: {why} {evenly_slow}".strip()
    if 2 * len(result.undecided) > len(picture.present):
        return "inconclusive", "Inconclusive: most nodes read low or failed, which leaves too few to compare them with."
    if uplink:
        return "inconclusive", f"Inconclusive. Neither cleared nor named: {undecided}. {uplink}"
    if evenly_slow:
        return "evenly_slow", f"No node stands out: the cluster is evenly slow. {evenly_slow}"
    if undecided:
        return "inconclusive", f"Inconclusive: {undecided} read low, but not beyond what this cluster's noise explains."
    for path, evidence in picture.pairs.items():
        # Groups that are too uncertain to report still take the pairs between them out of the strays.
        strays, crossings = evidence.strays, evidence.crossings
        if (low := strays.count + crossings.count) > 2 and (crossings.count or strays.rate > _UNHEALTHY_STRAY_RATE):
            total = strays.out_of + crossings.out_of
            share = f"{low} of {total} pairs read low or failed{'' if path == NETWORK else f' on {path}'}"
            return "inconclusive", f"Inconclusive: {share}, but no node or group accounts for them. Suspect the fabric."
    if picture.pairs[NETWORK].level.spread > NOISY_SPREAD:
        return "inconclusive", "Inconclusive: the readings scatter widely, so most nodes or the fabric may be at fault."
    if (faster := picture.pairs[NETWORK].faster_pairs) > 1:
        return "inconclusive", f"Inconclusive: {faster} pairs were far faster than the rest. Suspect the fabric."
    if picture.survey.full_test_low:
        return (
            "inconclusive",
            "Inconclusive: the full test was low, but no pair or larger group was. Run the test again.",
        )
    if result.untested:
        return "inconclusive", f"No fault among the {len(result.good_nodes)} nodes that were measured."
    if len(picture.paired) < 3 and (NETWORK if NETWORK in picture.levels else GPUS) not in picture.survey.references:
        return "inconclusive", "Inconclusive: too few nodes to compare with each other, and no expected figure."
    usual = f" Pairs reach {bandwidth_text(picture.levels[NETWORK].gb_s)}." if NETWORK in picture.levels else ""
    if usual and NETWORK not in picture.survey.references:
        return "healthy", f"No node, adapter or switch is slower than the rest.{usual} No expected figure is known."
    return "healthy", f"No slow node, adapter or switch was found.{usual}"


def _headline(result: Report) -> str:
    if len(result.findings) <= 2:
        return " ".join(finding.summary for finding in result.findings)
    fabric = [finding.summary for finding in result.findings if finding.kind == "fabric"]
    named = [f"Slow or failing: {listed(result.bad_nodes)}."] if result.bad_nodes else []
    return " ".join(named + fabric)
