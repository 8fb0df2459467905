"""Removing peers from the conditions whose data they do not support."""

from dataclasses import replace
from itertools import compress

from bnsl_cli.errors import BnslError
from bnsl_cli.experiment.config.condition_plans import ConditionPlan
from bnsl_cli.experiment.config.methods import MethodSpec
from bnsl_cli.experiment.config.peer_entries import get_data_kind
from bnsl_cli.experiment.config.sources import TableSource

MAX_LISTED_NETWORKS = 5


def drop_unsupported_peers(plans: list[ConditionPlan]) -> tuple[list[ConditionPlan], list[str]]:
    """Return `plans` without the peers that cannot run on them, and a note for each peer and reason.

    A condition with no method left is removed. Raise BnslError if no condition is left.
    """
    supported_plans = []
    skipped_networks: dict[tuple[str, str], dict[str, None]] = {}
    for plan in plans:
        reasons = [_find_skip_reason(method, plan) for method in plan.methods]
        for method, reason in zip(plan.methods, reasons, strict=True):
            if reason:
                skipped_networks.setdefault((method.grid_label, reason), {})[plan.condition.network] = None
        is_supported = [reason is None for reason in reasons]
        if any(is_supported):
            condition = plan.condition.model_copy(update={"cells": tuple(compress(plan.condition.cells, is_supported))})
            methods = list(compress(plan.methods, is_supported))
            supported_plans.append(replace(plan, condition=condition, methods=methods))
    notes = [
        f"{label} is left out on {_format_network_names(list(names))}{reason}."
        for (label, reason), names in skipped_networks.items()
    ]
    if not supported_plans:
        raise BnslError(" ".join(["No algorithm in 'algorithms' can run on these networks.", *notes]))
    return supported_plans, notes


def _find_skip_reason(method: MethodSpec, plan: ConditionPlan) -> str | None:
    """Return the end of the note on why `method` cannot run on `plan`, or None if it can or is not a peer."""
    peer = method.peer
    if not peer or not method.program:
        return None
    source = plan.source
    if peer.is_dynamic != bool(source.info.lagged_variables):
        return f": it needs a {'dynamic' if peer.is_dynamic else 'static'} network"
    if (data_kind := get_data_kind(source.info, method.program)) not in peer.defaults_by_kind:
        return f": it needs {' or '.join(peer.defaults_by_kind)} data, not {data_kind} data"
    if plan.condition.knowledge:
        return ": its wrapper does not accept 'knowledge'"
    if source.has_interventions:
        return ": its wrapper does not accept interventions"
    is_incomplete_table = isinstance(source, TableSource) and source.table.has_missing
    if (is_incomplete_table or plan.datasets.noise_injector.levels.missing) and not peer.accepts_missing_values:
        return " where values are missing: it needs complete data"
    return None


def _format_network_names(names: list[str]) -> str:
    """Return the first MAX_LISTED_NETWORKS of `names`, and the number of the others."""
    omitted_count = len(names) - MAX_LISTED_NETWORKS
    return ", ".join(names[:MAX_LISTED_NETWORKS]) + (f" and {omitted_count} more" if omitted_count > 0 else "")
