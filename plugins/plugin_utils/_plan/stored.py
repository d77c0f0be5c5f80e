"""Why a plan that was written earlier is not applied."""

from collections.abc import Iterator

from ...module_utils._orders import Step
from .._analysis import trial
from .._core import Unavailable
from .._diagnosis import Diagnosis
from .._effects import side_effects
from .format import Wave

Waves = list[Wave]


def _without_undo(waves: Waves) -> Waves:
    """The way to undo a step is this release's to choose."""

    def bare(step: Step) -> Step:
        return {**step, "args": {key: value for key, value in step["args"].items() if key != "undo"}}

    return [{**wave, "hosts": {host: list(map(bare, own)) for host, own in wave["hosts"].items()}} for wave in waves]


def _steps(waves: Waves) -> list[tuple[str, Step]]:
    return [(host, step) for wave in waves for host, steps in wave["hosts"].items() for step in steps]


def _harm(host: str, steps: list[Step], diagnosis: Diagnosis) -> Iterator[str]:
    """Judged by what the steps do, whichever release wrote them."""
    cluster = diagnosis.fleet.cluster_of.get(host)
    if cluster is None:
        return
    node = cluster.by_name[host]
    for step in (step for step in steps if step["kind"] == "remove_package"):
        found = next((f for f in diagnosis.findings if f.id in step["findings"]), None)
        if not (found and any(step["args"].items() <= each.args.items() for each in found.fix.steps)):
            reason = found.fix.summary if found else "It is not shown to cause a fault."
            yield f"it would remove {step['args']['name']}. {reason}"
    net = node.net
    for step in steps:
        net = trial.after_step(node, net, step["kind"], step["args"])
    effects = side_effects.between(node, cluster, node.net, net) if net is not node.net else []
    if unasked := [str(effect) for effect in effects if effect.needs_consent]:
        yield f"it {'; it '.join(unasked[:3])}."


def refusal(stored: Waves, fresh: Waves, diagnosis: Diagnosis) -> str:
    """Empty if the stored plan is the one that would be made now."""
    stored, fresh = _without_undo(stored), _without_undo(fresh)
    if stored == fresh:
        return ""
    old, new = _steps(stored), _steps(fresh)
    differing = [pair for pair in old if pair not in new] + [pair for pair in new if pair not in old]
    for host in dict.fromkeys(host for host, _ in differing):
        try:
            harm = next(_harm(host, [step for name, step in old if name == host], diagnosis), "")
        except (Unavailable, LookupError, TypeError, ValueError):  # the file may have been edited by hand
            continue
        if harm:
            return f"its steps are no longer safe on {host}: {harm}"
    first = f"{differing[0][1]['summary']} on {differing[0][0]}" if differing else "the order of the waves"
    return f"its inputs have changed since it was written, first at: {first}."
